"""Reading and writing models, and reading logs of observed transitions.

Terms:
    spec: The name of a built-in model, with its options, as in ``"riverswim:6,right=0.3"``.
    table: Delimited text, such as CSV, with a header and one transition in each row.
    DRN: The explicit text format of the model checker Storm.
    listing: The transitions that a table or a DRN file lists, each with an interval for its probability and
        for its reward. If every interval is a single point, the listing is one `MDP`.
    log: Transitions that were observed, as opposed to their probabilities.

`load` decides what its argument stands for: a spec, a Gymnasium environment, an ``.npz`` archive or a text
file. A text file is read into a `TransitionListing`, which is checked and then becomes an `MDP`. `save_mdp`
goes the other way. The planning package uses the same listings for interval models. Input whose meaning is
in doubt is refused, with the file, the line and the cause.

Modules:
    load: `load`, which finds the right reader.
    save: `save_mdp` and `to_gymnasium`, which hand a model to other programs.
    tables: Tables of models and of policies.
    outcome_columns: The columns of a table that give a model its outcomes.
    label_column: The column of a table that gives a model its state labels.
    drn: Models in DRN files.
    npz: Models in NumPy archives.
    gymnasium: Environments as models, and models as environments.
    logs: `load_log` and `TransitionLog`.
    listing: `TransitionListing`, which tables and DRN files share.
    delimited_text: The syntax of a table: its header and its rows.
    cells: The numbers and the labels in the cells of a table.
    drn_parser: The syntax of a DRN file.
    files: Reading text, replacing a file whole, and naming a file in errors.
"""
