"""The stages of a sweep. Each takes the result of the previous stage.

    plan.make_plan              sweep files → Plan
    resources.find_resources    Plan → Resources: the images and the backbones' weights
    embedding.prepare           Resources → Prepared: the cells with the arrays that they read
    manifest.build_manifest     Prepared → Manifest
    trials.run_trials           Prepared and Manifest → Trials: the state of every cell
    export.export               those states → Exported: the saved models and the runs in MLflow

The command calls `make_plan`. `run.run_sweep` calls the rest, compares the methods and writes the
report. The dry run stops after `prepare`.
"""
