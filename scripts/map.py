from sortig.io.folders import Product
from sortig.mapping.sample import map_sample
from sortig.workflow.job import running

with running(snakemake) as job:
    target, sample = job.datasets()
    depths = map_sample(target, sample, job.result.settings["trim"], job.engine)
    job.publish(Product({f"depth/{sample.name}/": depths}, job.engine.recorder.summary))
