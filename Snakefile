# sortig as a workflow of its own. To use it inside another, import workflow/Snakefile as a module.

# Configs merge, so a default one is read only when the user gave none: its datasets would leak into theirs.
if not (workflow.overwrite_configfiles or config.keys() & {"datasets", "samples"}):
    if os.path.exists("config.yaml"):

        configfile: "config.yaml"

    elif os.path.exists("config/config.yaml"):

        configfile: "config/config.yaml"


include: "workflow/Snakefile"


rule all:
    default_target: True
    input:
        rules.report.output,
