"""The physics track. Its fine-tunes and generation shards are in generate.smk."""

PHYSICS_RULES = {  # rule -> its message, and whether it is quick enough to run where Snakemake does
    "physics_render": ("Rendering the synthetic {wildcards.name} benchmark", True),
    "physics_cues": ("Reading the cases of {wildcards.name}", True),
    "physics_videos": ("Preparing the videos {wildcards.name}", False),
    "physics_recordings": ("Collecting the true sound of {wildcards.name}", True),
    "physics_training": ("Checking the training videos against the audit", True),
    "physics_analyse": ("Analysing {wildcards.name}", False),
    "physics_gate": ("Scoring {wildcards.name} against its captions", False),
    "physics_embed": ("Embedding {wildcards.name}", False),
    "physics_score": ("Scoring {wildcards.name}", False),
}

for stage, (doing, is_quick) in PHYSICS_RULES.items():

    rule:
        name:
            stage
        input:
            inputs_of(stage),
        output:
            output_of(stage),
        log:
            log_of(stage),
        benchmark:
            log_of(stage, ".tsv")
        localrule: is_quick
        threads: threads_of(stage)
        resources:
            **resources_of(stage),
        params:
            job=path_of(stage),
        message:
            doing
        shell:
            "{RUN} {params.job:q} > {log:q} 2>&1"
