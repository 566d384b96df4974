"""Studies: every agent played on every model many times, with the results stored and tabulated.

A *run* is one call of `ucrlopt.run`, and to *play* a run is to make that call. `Run` defines what a run
measures: regret, gap regret, coverage and duality gap. A *study* is a set of runs that share a horizon, a
seed and δ. Within a study, a run is known by its *key*: the model's name, the agent's name and the run's
number. A *fingerprint* is a SHA-256 digest that tells whether a name still stands for the same model or
agent. To *resume* a study is to add runs to those that its folder already holds.

The main path is `compare.compare`. It turns its arguments into named models and agents (`inputs`), and
fingerprints and pickles each agent (`fingerprints`, `agent_copies`). If it is given a folder, it checks that
the stored runs were made by the same models, agents and settings (`resume`). It then plays the other runs
(`scheduling`, `jobs`), writes each to the folder as it ends (`store`), and returns a `Study` (`study`).

Modules:
    compare: `compare`, which plays a study.
    inputs: Models and agents by name, from the arguments of `compare` or from a TOML file.
    user_code: What counts as the user's code, and loading it from ``FILE.py:NAME``.
    fingerprints: The digests of a model, of an agent and of ucrlopt's source.
    agent_copies: The pickle from which each run loads its own copy of an agent.
    file_tracking: Recording which of the user's files a run opens.
    jobs: One run as a job that any process can play, and the record of its result.
    scheduling: Playing jobs in this process, on joblib's workers or on a Dask cluster.
    store: The format of a study on disk.
    resume: The checks that keep a resumed study from mixing the runs of different code.
    study: `Study`, which holds the results, and `load_study`.
    tables: Summary statistics, and their tables as text, CSV and LaTeX.
"""
