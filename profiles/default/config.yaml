# Snakemake reads this on every run, and its keys win over those of your own profile: keep site settings out.
scheduler: greedy # the default starts a solver each time a job ends
rerun-incomplete: true # redo what a killed run was writing
rerun-triggers: [mtime, params] # receipts cover the rest, and an upgrade of sortig reruns nothing
