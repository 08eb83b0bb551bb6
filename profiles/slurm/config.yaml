# Run with `--profile profiles/slurm`. Needs the `slurm` extra. Each rule works out its own threads, memory,
# time and GPU from its input, so only your site's names are missing here.
executor: slurm
jobs: 100 # in the queue at once
cores: 16 # the most that one cluster job asks for
local-cores: 1
keep-going: true
retries: 2 # each with twice the memory and time, and its work in smaller parts
latency-wait: 60

# default-resources:
#   slurm_account: my_account
#   slurm_partition: cpu

# These are the rules that ask for a GPU. In place of gpu_model, `gres: "gpu:a100:1"` works too.
# set-resources:
#   sort: &gpu_queue
#     slurm_partition: gpu
#     gpu_model: a100
#   unitigs: *gpu_queue
#   assemble: *gpu_queue
#   map: *gpu_queue
#   map_bam: *gpu_queue
#   seed: *gpu_queue
#   align: *gpu_queue
