from sortig.counts.output import CountsOutput
from sortig.index.output import IndexOutput
from sortig.io.files import read_json
from sortig.sort.plan import BlockPlan
from sortig.sort.shard import sort_shard
from sortig.workflow.job import running

with running(snakemake) as job:
    plan, shard = BlockPlan.parse(read_json(job.paths("plan")[0])), int(snakemake.wildcards.shard)
    output = IndexOutput if plan.table.name == "index" else CountsOutput
    sort_shard(job.datasets()[0], plan, shard, output, job.engine).move_to(job.output)
