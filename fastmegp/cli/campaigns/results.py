"""Telling a campaign the rows of a sheet. Each row finds its trial, so that telling it again adds nothing."""

import math
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from ...optimize import Categorical, Trial
from ...optimize.dimensions import same
from ..output import counted, listing, note, row_ranges
from . import percent
from .plan import TRIAL, Plan, check_distinct, text
from .sheet import Sheet

_DIGITS = 9  # Numbers that agree this far are the same: a spreadsheet may keep no more when it saves text.


class Run(NamedTuple):
    """A row of the sheet that has been run. With no readings, it failed."""

    place: int  # the row's index in the sheet
    trial_id: float | None
    values: dict[str, Any]
    readings: dict[str, float]
    failures: list[str]  # the outputs that it says failed


def _key(value: Any) -> str:
    return f"{value + 0.0:.{_DIGITS}g}" if isinstance(value, float) else repr(value)


def _keys(values: dict[str, Any]) -> frozenset[tuple[str, str]]:
    return frozenset((name, _key(value)) for name, value in values.items())


def _runs(plan: Plan, sheet: Sheet, numbered: bool) -> list[Run]:
    """Return the rows that have a reading, or the word failed."""
    outputs, largest = [name for name in plan.outputs if name in sheet.headers], percent.largest_known(plan)
    if not outputs:
        sheet.require(plan.outputs)
    if not numbered:
        required = [name for name, axis in plan.settings.items() if not axis.when]
        sheet.require(required, f"; or give the trials' numbers under {TRIAL!r}")
    columns = {name: sheet.numbers(name, largest[name], measured=True) for name in outputs}
    failures = {name: sheet.failures(name) for name in outputs}
    ids = sheet.numbers(TRIAL) if numbered else [None] * len(sheet.rows)
    runs = []
    for index, trial_id in enumerate(ids):
        readings = {name: value for name, column in columns.items() if (value := column[index]) is not None}
        if (failed := [name for name in outputs if failures[name][index]]) or readings:
            runs.append(Run(index, trial_id, {}, readings, failed if readings else plan.outputs))
    settings = sheet.settings(plan.settings, [run.place for run in runs])
    return [run._replace(values=settings[run.place]) for run in runs]


class Telling:
    """Records the runs of one sheet. After an error the optimiser must not be saved."""

    def __init__(self, plan: Plan, args: Namespace) -> None:
        check_distinct([TRIAL, *plan.settings, *plan.outputs])
        self.plan, self.args = plan, args
        self.sheet = Sheet(args.source, [TRIAL, *plan.settings, *plan.outputs], plan.settings.values(), args)
        self.unclaimed: dict[Any, Trial] = {trial.id: trial for trial in plan.optimizer.trials}  # by any row
        self.counts = Counter[str]()
        self.remarks: list[str] = []
        self.conflicts: dict[int, str] = {}  # by row, how it contradicts its trial
        self.strays: dict[int, str] = {}  # by row, how its settings leave the ranges or constraints

    def run(self) -> str:
        """Record every row, and say what was done."""
        plan, sheet = self.plan, self.sheet
        runs = _runs(plan, sheet, TRIAL in sheet.headers and not self.args.ignore_ids)
        for run in runs:
            if run.trial_id is not None:
                trial = self._numbered(run)
                asked = {name: value for name, value in plan.named(trial.x).items() if name not in sheet.headers}
                self._update(self._checked(run._replace(values=asked | run.values)), trial)
        self._add(self._unrecorded([self._checked(run) for run in runs if run.trial_id is None]))
        if self.conflicts:
            raise ValueError(self._first(self.conflicts, "all contradict trials, and --amend applies to them all"))
        if self.strays:
            fault = self._first(self.strays, "are all outside the ranges or constraints")
            if not self.args.outside:
                raise ValueError(f"{fault}; correct it, or add --outside if it really ran there")
            note(fault)
        sheet.report()
        if lacking := [name for name in [*plan.settings, *plan.outputs] if name not in sheet.headers]:
            note(f"No column for {listing(lacking)}; if one has another name, use --column NAME=HEADER")
        for remark in self.remarks:
            note(remark)
        return self._summary(set(range(len(sheet.rows))) - {run.place for run in runs})

    def _rows(self, places: Iterable[int]) -> str:
        return row_ranges(self.sheet.rows[place] for place in sorted(places))

    def _first(self, faults: dict[int, str], common: str) -> str:
        """Give the first row's fault, and the numbers of all the rows that have one like it."""
        return faults[min(faults)] + (f" (rows {self._rows(faults)} {common})" if len(faults) > 1 else "")

    def _summary(self, empty: set[int]) -> str:
        counts, rows = self.counts, self._rows(empty)
        failed = f", of which {counts['failed']:,} failed" if counts["failed"] else ""
        lines = [f"Recorded {counted(counts['new'], 'trial')} from {self.sheet.path}{failed}."]
        lines += [f"Added readings to {counted(counts['completed'], 'trial')}."] * bool(counts["completed"])
        lines += [f"Corrected {counted(counts['corrected'], 'trial')}."] * bool(counts["corrected"])
        lines += [f"Passed over {counted(counts['known'], 'row')} recorded before."] * bool(counts["known"])
        lines += [f"Passed over {counted(len(empty), 'row')} without a reading: {rows}."] * bool(empty)
        pending = len(self.plan.optimizer.pending)
        return " ".join(lines + [f"{counted(pending, 'trial')} still pending."] * bool(pending))

    def _checked(self, run: Run) -> Run:
        try:
            return run._replace(values=self.plan.checked(run.values))
        except ValueError as error:
            raise ValueError(f"{self.sheet.at(run.place)}: {error}; correct it{self.sheet.skip(run.place)}") from None

    def _numbered(self, run: Run) -> Trial:
        if trial := self.unclaimed.pop(run.trial_id, None):
            return trial
        where, number = self.sheet.at(run.place, TRIAL), text(run.trial_id)
        if any(trial.id == run.trial_id for trial in self.plan.optimizer.trials):
            raise ValueError(f"{where}: trial {number} is on an earlier row too; for a repeat, leave the cell empty")
        raise ValueError(
            f"{where}: there is no trial {number}; leave the cell empty for a run of your own, "
            f"use --ignore-ids if the sheet is another campaign's{self.sheet.skip(run.place)}"
        )

    def _unrecorded(self, runs: list[Run]) -> list[Run]:
        """Pair rows that have no number with finished trials, one to one, and return the rows that are left."""
        plan, by_point = self.plan, defaultdict[Hashable, list[Trial]](list)
        for trial in self.unclaimed.values():
            if trial.status != "pending":
                by_point[_keys(plan.named(trial.x))].append(trial)
        # Exact matches go first, so that a replicate with a missing reading cannot take another's trial.
        for fits in (self._repeats, self._agrees):
            left = []
            for run in runs:
                trials = by_point[_keys(run.values)]
                if found := next((trial for trial in trials if fits(run, trial)), None):
                    trials.remove(found)
                    self._update(run, self.unclaimed.pop(found.id))
                else:
                    left.append(run)
            runs = left
        if self.args.repeats or not (self.args.amend or self.counts["known"] or self.counts["completed"]):
            return runs
        # The sheet was told before, so a row that is one slip away from a trial with no row may be its correction.
        by_readings = defaultdict[Hashable, list[Trial]](list)
        for trials in by_point.values():
            for trial in trials:
                by_readings[_keys(plan.readings(trial))].append(trial)
        return [run for run in runs if not self._corrects(run, by_point[_keys(run.values)], by_readings)]

    def _repeats(self, run: Run, trial: Trial) -> bool:
        return _keys(run.readings) == _keys(self.plan.readings(trial))

    def _agrees(self, run: Run, trial: Trial) -> bool:
        recorded = self.plan.readings(trial)
        shared = run.readings.keys() & recorded.keys()
        return bool(shared) and all(_key(run.readings[name]) == _key(recorded[name]) for name in shared)

    def _corrects(self, run: Run, at_its_point: list[Trial], by_readings: dict[Hashable, list[Trial]]) -> bool:
        alike = by_readings[_keys(run.readings)] if run.readings else []
        for trial in at_its_point + [trial for trial in alike if len(self._moved(run, trial)) == 1]:
            if self.unclaimed.pop(trial.id, None):
                self._update(run, trial)
                return True
        return False

    def _moved(self, run: Run, trial: Trial) -> list[str]:
        """Return the settings in which a row differs from its trial, by more than we round them."""
        plan, recorded = self.plan, self.plan.named(trial.x)

        def equal(name: str) -> bool:
            if name not in run.values or name not in recorded:
                return name not in run.values and name not in recorded
            new, old = run.values[name], recorded[name]
            if isinstance(plan.settings[name], Categorical):
                return same(new, old)
            return math.isclose(plan.shown(name, new), plan.shown(name, old), rel_tol=1e-13)

        return [name for name in plan.settings if not equal(name)]

    def _update(self, run: Run, trial: Trial) -> None:
        """Let a row finish its trial, add late readings to it, or correct it."""
        plan, moved, recorded = self.plan, self._moved(run, trial), self.plan.readings(trial)
        told: dict[str, Any] = run.readings | dict.fromkeys(run.failures, "failed")
        held: dict[str, Any] = dict.fromkeys(plan.outputs, "failed") if trial.status == "failed" else recorded
        changed = moved + [name for name in told if name in held and _key(told[name]) != _key(held[name])]
        before, after = plan.named(trial.x) | held, run.values | told
        if trial.status == "pending":
            self.counts.update(["new"] + ["failed"] * (not run.readings))
        elif not changed:
            self.counts["completed" if run.readings.keys() - recorded.keys() else "known"] += 1
        elif self.args.amend:
            self.counts["corrected"] += 1
        else:
            name = changed[0]
            other = "--repeats if it is another run" if run.trial_id is None else "--ignore-ids for another campaign's"
            self.conflicts[run.place] = (
                f"{self.sheet.at(run.place, name)}: it reads {text(after.get(name, 'nothing'))}, but trial {trial.id} "
                f"is recorded with {text(before.get(name, 'nothing'))}; use --amend if the sheet is right, "
                f"{other}{self.sheet.skip(run.place)}"
            )
        if changed:
            self._check_range(run, moved)
            pairs = (f"{n} from {text(before.get(n, '-'))} to {text(after.get(n, '-'))}" for n in changed)
            self.remarks.append(f"Trial {trial.id}: changed {', '.join(pairs)}")
        kept = {name: value for name, value in recorded.items() if name not in changed}
        readings = run.readings | kept
        if changed or trial.status == "pending" or readings != recorded:
            plan.optimizer.amend(trial.id, plan.value(readings), x=plan.point(run.values) if moved else None)

    def _check_range(self, run: Run, names: Iterable[str]) -> None:
        names = [name for name in names if name in run.values]
        for name in names:
            if fault := self.plan.stray(name, run.values[name]):
                self.strays[run.place] = f"{self.sheet.at(run.place, name)}: {fault}"
                return
        if names and (broken := self.plan.broken(run.values)):
            self.strays[run.place] = f"{self.sheet.at(run.place)}: the settings break {broken[0]!r}"

    def _add(self, runs: list[Run]) -> None:
        for run in runs:
            self._check_range(run, run.values)
            self.counts.update(["new"] + ["failed"] * (not run.readings))
        self.plan.optimizer.tell_many((self.plan.point(run.values), self.plan.value(run.readings)) for run in runs)
