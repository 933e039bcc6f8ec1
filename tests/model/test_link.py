import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastmegp._runtime.schema import Field
from fastmegp.model import document
from fastmegp.model.link import Link

from .test_export import TABLE, check, model_of


@pytest.mark.parametrize(
    ("link", "mean"),
    [(Link("nonnegative"), lambda x: x.clip(0)), (Link("log", 0.25), lambda x: np.exp(x.clip(max=0.25)))],
)
def test_predictions_files_and_exports_share_the_link(link, mean):
    plain = model_of([("column", 0)], weights=[3.0])
    model = replace(plain, link=link)
    assert plain.predict(TABLE).min() < 0 and plain.predict(TABLE).max() > 0.25
    assert_allclose(model.sums(TABLE), plain.predict(TABLE))
    assert_allclose(model.predict(TABLE), mean(plain.predict(TABLE)))
    saved = Field(json.loads(json.dumps(document.write_model(model))))
    assert document.read_model(saved).link == link == model.subset(np.arange(1)).link
    check(model)
