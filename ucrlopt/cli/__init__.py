"""The command line. A command parses its arguments, calls the library and prints the result.

Results go to standard output, and everything else goes to standard error. The exit status is 0 on success, 1
if a check or a run failed, 2 for bad input and 130 after Ctrl-C.

``ucrlopt --help`` imports every command's module. So these modules import NumPy and the rest of the library
only inside functions, or through the lazy ``import ucrlopt as uo``. A command's docstring is its help text.

The main path is `app.main`, which lets typer call the function of the command that was named.

Modules:
    app: The list of commands, and how errors and warnings reach the user.
    options: The arguments that several commands take.
    output: Printing lines, tables and JSON.
    solve: ``ucrlopt solve``, which solves a model or bounds its value.
    solve_exact: Its description of a known model.
    solve_plan: Its bounds from a planner.
    solve_lists: Its options that are lists, such as a policy or a goal.
    solve_report: Its output, as text or as JSON.
    study: ``ucrlopt run`` and ``ucrlopt report``, which play a study and show a stored one.
    verify: ``ucrlopt verify``, which checks a user's claims, sets, rules and agents.
    verify_checks: The checks that ``ucrlopt verify`` runs.
    interval: ``ucrlopt interval``, which bounds a gain from a log.
    save: ``ucrlopt save``, which writes a model to a file.
    list_names: ``ucrlopt list``, which shows the built-in names.
"""
