"""The built-in shapes. Each module states one set, the method of its maximiser, and why its dual bound holds.

Throughout, q is a distribution in the set, p is the centre, ε is the radius, and u is the objective, which
has been shifted and scaled into [−1, 0]. The *best* state has the greatest u, and the *worst* the least. x⁺
is max(x, 0). Every dual bound is valid for a whole range of its dual variable, so it does not depend on the
search for that variable having converged. It is evaluated in floating point, and so holds up to rounding.

A shape gives its compiled code in one of two forms. Most define a ``maximizer`` for one set, whose arguments
`CompiledSet.maximizer` describes. Those that agents use most have a kernel for many rows, whose arguments
`sweep.kernel.KernelFunction` describes. To add a shape, start from `hull` or `chi_square`.

Modules:
    ball: `Ball`, the base of the shapes that have a centre and a radius.
    l1: Σ |qᵢ − pᵢ| ≤ ε. The simplest of the kernels.
    weighted_l1: Σ wᵢ |qᵢ − pᵢ| ≤ ε.
    box: An interval for each probability.
    box_kernels: The maximiser and the dual bound of the box.
    kl: KL(p‖q) ≤ ε.
    reverse_kl: KL(q‖p) ≤ ε.
    chi_square: Σ (qᵢ − pᵢ)²/pᵢ ≤ ε.
    hull: The mixtures of a few distributions.
    band: An interval for each cumulative sum.
    wasserstein: The cost of moving p onto q is at most ε.
    transport: The least such cost, for testing membership of a Wasserstein ball.
"""
