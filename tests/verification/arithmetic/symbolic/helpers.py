"""Making a function of x from text, with or without its source, and tracing it."""

import itertools
import linecache
import math
import operator
from fractions import Fraction

import numpy as np
from scipy import special, stats

import verification as vf
from verification.arithmetic.intervals import IntervalArray
from verification.arithmetic.symbolic.enclosures import IntervalEvaluator
from verification.arithmetic.symbolic.tracing import SymbolicTracer

LIBRARIES = {"math": math, "np": np, "operator": operator, "special": special, "stats": stats, "vf": vf}
_file_numbers = itertools.count()


def define(source, *, has_source=True, **names):
    """Run some statements, and return the function f that they define."""
    filename = f"claim {next(_file_numbers)}.py"
    if has_source:
        linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {**LIBRARIES, "Fraction": Fraction, **names}
    exec(compile(source, filename, "exec"), namespace)
    return namespace["f"]


def function_of_x(text, **options):
    return define(f"f = lambda x: ({text})\n", **options)


def trace(function, ends=((0, 1),)):
    """Trace the claim that a function's value is at most 0."""
    tracer = SymbolicTracer(IntervalArray(*np.array(ends, float).T))
    copy = tracer.substitute(function)
    return tracer.trace(lambda: (copy(*tracer.variables), 0))


def expression_of(text, ends=(0, 1), **options):
    # Python 3.12 records no columns for a constant that is the whole body of a lambda.
    return trace(function_of_x(f"[{text}, x][0]", **options), [ends]).inequalities[0].lhs


def enclose(expression, low, high=None):
    """Enclose an expression of one variable at a point, or on an interval."""
    box = IntervalArray(np.array([low], float), np.array([low if high is None else high], float))
    return IntervalEvaluator(box)(expression)
