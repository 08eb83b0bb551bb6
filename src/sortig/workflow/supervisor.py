"""Decides what a run does, guards what it must not touch, and keeps the ledger true as it starts."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from sortig.errors import SortigError
from sortig.receipts import read_receipt
from sortig.telemetry import log
from sortig.workflow import ledger
from sortig.workflow.adapter import Adapter
from sortig.workflow.assessment import Assessment
from sortig.workflow.config import Config
from sortig.workflow.declarations import Entry, Step
from sortig.workflow.ledger import Expected
from sortig.workflow.locks import claim
from sortig.workflow.ownership import refuse_foreign
from sortig.workflow.plan import Paths, Plan, report_step, with_ancestors


class Supervisor:
    def __init__(self, adapter: Adapter, config: Config, plan: Plan) -> None:
        self._adapter, self._config, self._plan = adapter, config, plan
        self._declared = Paths(config.outdir, config.tmpdir)
        self.paths = Paths(adapter.locate(config.outdir), adapter.locate(config.tmpdir))
        self._lock(create=False)
        self._refuse_own_outputs_as_input()
        self._state = Assessment(
            plan, self.paths, adapter.locate, lambda step: adapter.record(self._kept(step))
        )
        if adapter.runs_jobs:
            self._state.store_recovered()
            if adapter.only_touches:
                self._state.accept_new_times()

        # One missing input would abort every dataset, so those that need it are left out of the run.
        self.refusals: dict[str, str] = {}
        self._due: set[Step] = set()
        for entry in config.entries.values():
            due = self._state.due(plan.goals[entry.name])
            if adapter.standalone and (cause := self._unreadable_input(due, entry)):
                self.refusals[entry.name] = cause
            else:
                self._due |= due
        self.expected = [self._expect(entry) for entry in config.entries.values()]
        self.report = report_step({"expected": [asdict(entry) for entry in self.expected]})
        self.reports_are_wanted = False
        self.asked_for: set[Step] = set()
        """The steps whose inputs Snakemake has asked for."""
        self._outdated: set[Step] = set()
        self.running: set[Step] = set()
        self._has_begun = False
        adapter.hand_over({self._declared.receipt(step): step for step in (*plan, self.report)}, self)

    def _kept(self, step: Step) -> Path:
        output = next(output for output in step.rule.outputs.values() if not output.temporary)
        return self._declared.of(step, output)[0]

    def _lock(self, *, create: bool) -> None:
        if self._adapter.locks:
            claim(self.paths.outdir, [""], create=create)
            claim(self.paths.tmpdir, list(self._config.entries), create=create)

    def _refuse_own_outputs_as_input(self) -> None:
        for name, steps in self._plan.steps.items():
            folders = [os.path.realpath(root / name) for root in (self.paths.outdir, self.paths.tmpdir)]
            for file in self._config.entries[name].files:
                path = Path(os.path.realpath(self._adapter.locate(file.path)))
                if not any(map(path.is_relative_to, folders)):
                    continue
                for output in (output for step in steps.values() for output in self.paths.outputs(step)):
                    if path.is_relative_to(os.path.realpath(output.parent) + os.sep + output.name):
                        raise SortigError(
                            f"{file.path}: is an input of dataset {name}, which would replace {output}; "
                            "move the file, rename the dataset, or choose another outdir or tmpdir"
                        )

    def _why_unreadable(self, reader: Step) -> str:
        identity = self._state.identity(reader)
        if identity.stamp is None:
            try:
                Path(identity.location).open("rb").close()
            except OSError as error:
                return f"{identity.path}: {error.strerror}"
        return ""

    def _unreadable_input(self, steps: Iterable[Step], entry: Entry) -> str:
        readers = sorted(
            (step for step in steps if step.source), key=lambda step: (step.entry.name, step.file)
        )
        for reader in readers:
            if cause := self._why_unreadable(reader):
                member = "" if reader.entry is entry else f"dataset {reader.entry.name}: "
                return f"{member}ingest: {cause}; check the path"
        return ""

    def _expect(self, entry: Entry) -> Expected:
        steps, goals = self._plan.steps[entry.name], self._plan.goals[entry.name]
        members: dict[str, list[str]] = {}
        for step in with_ancestors(goals):
            if step.entry is not entry:
                members.setdefault(step.entry.name, []).append(step.name)
        gone = []
        if self._adapter.standalone and entry.name not in self.refusals:
            gone = [cause for step in steps.values() if step.source and (cause := self._why_unreadable(step))]
        return Expected(
            dataset=entry.name,
            jobs=list(steps),
            products=[path.name for goal in goals for path in self._products(goal)],
            refusal=self.refusals.get(entry.name, ""),
            goals=[goal.name for goal in goals],
            members=members,
            warnings=[f"{cause}; the results are of the file as it was last read" for cause in gone],
        )

    def _products(self, goal: Step) -> list[Path]:
        outputs = (output for output in goal.rule.outputs.values() if output.root == "outdir")
        return [path for output in outputs for path in self._declared.of(goal, output)]

    def _goals(self) -> list[Step]:
        return [
            goal for name, goals in self._plan.goals.items() if name not in self.refusals for goal in goals
        ]

    def report_inputs(self) -> dict[str, list[Path]]:
        """The products, and the receipts and outcomes that exist or will."""
        steps = [step for step in self._plan if step.entry.name not in self.refusals]
        summarised = (step for step in steps if not step.is_temporary and step.source is None)
        return {
            "products": [path for goal in self._goals() for path in self._products(goal)],
            "summaries": [
                self._declared.receipt(step)
                for step in summarised
                if step in self._due or self.paths.receipt(step).exists()
            ],
            "outcomes": [
                self._declared.outcome(step)
                for step in steps
                if step in self._due or self.paths.outcome(step).exists()
            ],
        }

    def choose(
        self, present: set[Step], targets: set[Step], forced: set[Step], running: set[Step]
    ) -> set[Step]:
        for step in self._plan:
            if step in present and (step in forced or not self._outdated.isdisjoint(step.parents)):
                self._outdated.add(step)
        self.reports_are_wanted = self.report in present
        goals = {goal for goals in self._plan.goals.values() for goal in goals} & self.asked_for
        if self.reports_are_wanted:
            goals -= {goal for name in self.refusals for goal in self._plan.goals[name]}
        due = self._state.due((goals | targets) - {self.report}, self._outdated)
        due |= self._state.due(running - {self.report}, self._outdated | running)
        # Snakemake drops a job whose input is missing, and takes its old outputs for good.
        if dropped := due - present:
            entry = min((step.entry for step in dropped), key=lambda entry: entry.name)
            cause = self._unreadable_input(with_ancestors(dropped), entry) or "no rule can make its input"
            raise SortigError(f"{entry.kind} {entry.name} is out of date, and cannot be made again: {cause}")
        if self.reports_are_wanted and (due or self.refusals or not self._reports_are_current()):
            due.add(self.report)
        return due

    def _reports_are_current(self) -> bool:
        receipt = read_receipt(self.paths.receipt(self.report))
        outputs = self.paths.outputs(self.report)
        return bool(receipt and receipt.recipe == self.report.recipe) and all(map(os.path.exists, outputs))

    def check_ownership(self, steps: Iterable[Step]) -> None:
        for step in sorted(steps, key=lambda step: (step is self.report, step.entry.name, step.name)):
            is_report = step is self.report
            receipt = read_receipt(self.paths.receipt(step)) if is_report else self._state.receipt(step)
            refuse_foreign(step, self.paths, receipt)

    def approve(self, running: set[Step]) -> None:
        if self._has_begun:  # Another workflow's checkpoint has the DAG judged again.
            return
        self._has_begun, self.running = True, running
        if running:
            # The reports are written after a failure too, whatever the target.
            self.check_ownership(running | {self.report})
            self._lock(create=True)
        for entry in self.expected:
            for warning in entry.warnings:
                log.warning(f"dataset {entry.dataset}: {warning}")
        if self._adapter.runs_jobs:
            self._update_ledger(running)

    def _update_ledger(self, running: set[Step]) -> None:
        """What an earlier run left must not pass for the result of a job that this run never reaches."""
        for entry in self._config.entries.values():
            self._state.mark_superseded(entry, self._outdated)
        for step in self._plan:
            outcome = ledger.read_outcome(path := self.paths.outcome(step))
            if (
                outcome
                and outcome["status"] in ("running", "failed")
                and (step in running or step not in self._due)
            ):
                ledger.write_outcome(path, {"status": "pending"})
        with suppress(SortigError):
            if ledger.read_expected(self.paths.outdir) == self.expected:
                return
        if running:
            ledger.write_expected(self.paths.outdir, self.expected)
