"""The 24 noiseless BBOB functions in five dimensions: the regret after 100 runs, relative to Optuna's GPSampler."""

from scripts import runner

from . import campaigns
from .methods import OURS, REFERENCE, Point

FLOOR = 1e-3
N_DIMS = 5
HELD_OUT = {f"f{number:02}": number % 3 == 2 for number in range(1, 25)}


def measure(method: str, problem: str, seed: int, n_calls: int) -> runner.Task:
    """Return the regret of the best run. Each seed has its own instance of the function."""
    import ioh

    function, space = ioh.get_problem(int(problem[1:]), seed + 1, N_DIMS), campaigns.box(*[(-5, 5)] * N_DIMS)

    def evaluate(point: Point) -> campaigns.Outputs:
        return {"f": function([point[name] for name in space])}

    runs, ms = campaigns.record(method, campaigns.Job(space, evaluate), n_calls, seed)
    return {"regret": runs.f.min() - function.optimum.y, "ms": ms}


def main() -> None:
    args = campaigns.parser(__doc__, [OURS, REFERENCE, "random"]).parse_args()
    runs = campaigns.run("bbob", measure, HELD_OUT, args, n_calls=100)
    table = campaigns.report("Median regret", runs, "regret", FLOOR, REFERENCE)
    if "random" in table:
        runner.show("Functions on which a method is behind random search", table.gt(table["random"], axis=0).sum())


if __name__ == "__main__":
    main()
