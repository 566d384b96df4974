"""Storm's side of storm.py and goals.py, for a Python with stormpy. It answers a line of JSON with one."""

import json
import signal
import sys
import time
from functools import cache

import stormpy


@cache
def model_in(path: str, intervals: bool):
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    return stormpy.build_model_from_drn[stormpy.Interval if intervals else float](path, options=options)


def value_iteration(threshold: float) -> stormpy.Environment:
    """Settings that stop once a sweep changes no value by more than this share of itself."""
    environment = stormpy.Environment()
    solver = environment.solver().min_max()
    solver.method = stormpy.environments.MinMaxMethod.VALUE_ITERATION
    solver.precision = stormpy.Rational(threshold)
    solver.relative_termination_criterion = True
    return environment


def answer(
    path: str,
    formula: str,
    nature: str | None,
    export: str | None = None,
    labels: dict[str, list[int]] | None = None,
    threshold: float | None = None,
    limit: float = 0,
) -> dict:
    """Storm's value for each state, and the time that it took to plan.

    Args:
        path: A DRN file.
        formula: The property to check.
        nature: How the intervals are resolved, or None if the model has none.
        export: A file to which Storm writes the model.
        labels: The states of each label to add to the model.
        threshold: The stopping threshold of value iteration. Without it, Storm uses its default settings.
        limit: The process time after which planning ends this process by SIGPROF, or 0 for no limit.
    """
    model = model_in(path, bool(nature))
    for label, states in (labels or {}).items():
        if not model.labeling.contains_label(label):
            model.labeling.add_label(label)
            for state in states:
                model.labeling.add_label_to_state(label, state)
    if export:
        options = stormpy.io.DirectEncodingExporterOptions()
        options.output_precision = 17
        stormpy.io.export_to_drn(model, export, options=options)
    question = stormpy.parse_property(formula)
    mode = getattr(stormpy.UncertaintyResolutionMode, nature) if nature else None
    environment = value_iteration(threshold) if threshold else None
    signal.setitimer(signal.ITIMER_PROF, limit)
    began = time.process_time()
    result = stormpy.model_checking(
        model, question, uncertainty_resolution_mode=mode, environment=environment
    )
    seconds = time.process_time() - began
    signal.setitimer(signal.ITIMER_PROF, 0)
    return {"seconds": seconds, "values": [result.get_value(state) for state in range(model.nr_states)]}


if __name__ == "__main__":
    for line in sys.stdin:
        print("ANSWER", json.dumps(answer(**json.loads(line))), flush=True)
