"""A claim and its checked proof as sentences and formulas, in plain text and in LaTeX.

Modules, from the top layer down:
    lemma: The statement, and the whole proof.
    narrative: The numbered steps, and how one cites another.
    arguments: The sentences for each rule.
    remarks: The hypotheses that an inequality needs, and why a sign is evident.
    formula_printer: The checker's formulas.
    expression_printer: The expressions of a trace.
    notation: Sums, products, powers and sentences.
"""
