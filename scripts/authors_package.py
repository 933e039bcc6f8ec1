"""Fit the authors' evolutionary-forest package with Table 1's settings. `scripts.engine` runs this file.

It needs an environment of its own: CPU torch first, then evolutionary-forest==0.2.5 and what that
fails to declare: cachetools faiss-cpu skorch shap statsmodels icecream geomloss tomli tomli_w.
"""

import json
import random
import sys
import time

import numpy as np
from evolutionary_forest.forest import EvolutionaryForestRegressor

X, X_test, y, y_test = np.load(sys.argv[1]).values()
random.seed(0)
np.random.seed(0)  # noqa: NPY002
model = EvolutionaryForestRegressor(
    n_gen=50,
    n_pop=1000,
    gene_num=10,
    max_height=8,
    initial_tree_size="0-2",
    cross_pb=0.9,
    mutation_pb=0.1,
    basic_primitives="Add,Sub,Mul,AQ,Sin,Cos,Abs,Max,Min,Neg",
    base_learner="RidgeCV",
    normalize=True,
    select="MAP-Elite-Random",
    ensemble_selection="MAP-Elite",
    ensemble_size=100,
    boost_size=100,
    map_elite_parameter={
        "trigger_time": "All",
        "type": "Grid-Synthetic-0.9",
        "fitness_ratio": 0.5,
        "map_size": 10,
        "reduction_method": "KPCA(COSINE)",
    },
)
start = time.perf_counter()
model.fit(X, y)
seconds = time.perf_counter() - start
print(json.dumps({"seconds": seconds, "r2": model.score(X_test, y_test)}))
