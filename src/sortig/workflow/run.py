"""One start of the workflow: the checked config, and what follows from it once Snakemake builds its DAG."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sortig.errors import SortigError
from sortig.workflow.adapter import Adapter, plain_errors
from sortig.workflow.config import SNAKEMAKE_PLACEHOLDER, load_config
from sortig.workflow.declarations import Catalog, Rule, Step
from sortig.workflow.hardware import choose_hardware
from sortig.workflow.plan import REPORT, Paths, Plan
from sortig.workflow.precompiling import compile_ahead
from sortig.workflow.repeated_keys import check_repeats
from sortig.workflow.requests import Requests
from sortig.workflow.supervisor import Supervisor


class Run:
    def __init__(self, adapter: Adapter, config: Mapping[str, Any], catalog: Catalog) -> None:
        self.adapter, self._catalog = adapter, catalog
        with plain_errors():
            self.config = load_config(config, catalog)
            for where, text in adapter.config_texts() if adapter.is_main_process else ():
                check_repeats(text, where, self.config.entries)
        self.paths = Paths(self.config.outdir, self.config.tmpdir)

    @cached_property
    def requests(self) -> Requests:
        """Made on first use: while the rules are read, Snakemake has yet to say which executor it uses."""
        adapter = self.adapter
        with plain_errors():
            hardware = choose_hardware(
                self.config, cluster=adapter.on_cluster, own_environments=adapter.uses_conda
            )
        return Requests(adapter, self.config, hardware)

    @cached_property
    def plan(self) -> Plan:
        with plain_errors():
            return Plan(self.config, self._catalog, self.requests.shards)

    @cached_property
    def supervisor(self) -> Supervisor:
        """Only the process that the user started has one; a cluster's job is told what to run."""
        with plain_errors():
            return Supervisor(self.adapter, self.config, self.plan)

    def compile_ahead(self) -> None:
        # With Conda the jobs' compilers are not this interpreter's.
        if not self.adapter.uses_conda:
            rules = (step.rule for step in self.plan if step in self.supervisor.running)
            self._compiler = compile_ahead(rules, self.requests.hardware, self.adapter.cores)

    def step(self, rule: Rule, wildcards: Mapping[str, str]) -> Step:
        if rule is REPORT:
            return self.supervisor.report
        if step := self.plan.find(rule, wildcards):
            return step
        with plain_errors():
            raise SortigError(
                f"{wildcards['dataset']}: none of its products needs the job {rule.job.format(**wildcards)}; "
                "add the product to the config, or ask for another file"
            )

    def inputs(self, step: Step) -> Mapping[str, Sequence[Path | str]]:
        if self.adapter.is_main_process:
            self.supervisor.asked_for.add(step)
        if step.source is not None:
            # Snakemake would read wildcards in a path with braces, so it is not told of one.
            return {} if SNAKEMAKE_PLACEHOLDER.search(step.source) else {"sequences": [step.source]}
        inputs = {
            name: [path for need in needs for path in self.paths.needed(need)]
            for name, needs in step.needs.items()
        }
        # Only a real run writes the receipts that the results of 0.1.0 lack.
        return inputs | {
            "receipts": list(map(self.paths.receipt, step.parents)) if self.adapter.runs_jobs else []
        }
