"""Fine-tuning and generation, for both tracks."""


rule finetune:
    input:
        inputs_of("finetune"),
    output:
        output_of("finetune"),
    log:
        log_of("finetune"),
    benchmark:
        log_of("finetune", ".tsv")
    threads: threads_of("finetune")
    resources:
        **resources_of("finetune"),
    params:
        job=path_of("finetune"),
    message:
        "Fine-tuning {wildcards.name} (progress: {log})"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"


rule generate:
    input:
        inputs_of("generate"),
    output:
        output_of("generate"),
    log:
        log_of("generate"),
    benchmark:
        log_of("generate", ".tsv")
    threads: threads_of("generate")
    resources:
        **resources_of("generate"),
    params:
        job=path_of("generate"),
    message:
        "Generating {wildcards.name} (progress: {log})"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"


rule collect:
    input:
        inputs_of("collect"),
    output:
        output_of("collect"),
    log:
        log_of("collect"),
    benchmark:
        log_of("collect", ".tsv")
    localrule: True
    params:
        job=path_of("collect"),
    message:
        "Collecting {wildcards.name}"
    shell:
        "{RUN} {params.job:q} > {log:q} 2>&1"
