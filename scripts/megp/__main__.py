"""The MEGP paper's tables and figures, and two ablations that it lacks."""

from pathlib import Path

from .. import runner, scoreboard
from . import defaults, figures, tables

REPORTS = {"tables": tables.report, "defaults": defaults.report}
FIGURES = {"illustrations": figures.illustrations, "curves": figures.curves, "srbench": figures.srbench}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=[*REPORTS, *FIGURES], help=" ".join([*REPORTS, *FIGURES]))
    parser.add_argument("--methods", nargs="+", default=tables.METHODS, choices=tables.METHODS)
    parser.add_argument("--whole", action="store_true", help="run the whole protocol for the slower methods too")
    parser.add_argument("--srbench", help=scoreboard.SRBENCH_HELP)
    parser.add_argument("--figures", type=Path, help="where the pictures go; by default beside the results")
    args = parser.parse_args()
    if unknown := set(args.parts) - {*REPORTS, *FIGURES}:
        parser.error(f"unknown parts: {' '.join(unknown)}")
    folder = args.figures or args.results
    folder.mkdir(parents=True, exist_ok=True)
    for part in args.parts:
        if part in REPORTS:
            REPORTS[part](args)
        else:
            FIGURES[part](args).savefig(folder / f"megp-{part}.png", dpi=80)


if __name__ == "__main__":
    main()
