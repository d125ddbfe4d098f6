"""Terms for a residual and its encoder: what the base controller asks for, and what was asked before."""

from __future__ import annotations

from sim2real_ros.policy.terms import Reader, TermSetup, observation_term


def _with_residual(setup: TermSetup, read: Reader) -> Reader:
    if not setup.has_residual:
        raise setup.where.error("this term needs a policy.residual")
    return read


@observation_term("base_effort", needs=["position", "velocity"])
def base_effort(setup: TermSetup) -> Reader:
    """Observe the effort that the base's newest request asks of each joint. For the residual, it is this step's."""
    return _with_residual(setup, lambda inputs: inputs.base_effort)


@observation_term("last_effort", needs=["position", "velocity"])
def last_effort(setup: TermSetup) -> Reader:
    """Observe the effort that the last whole request asked of each joint, averaged over the period's two ends."""
    return _with_residual(setup, lambda inputs: inputs.last_effort)


@observation_term("last_residual")
def last_residual(setup: TermSetup) -> Reader:
    """Observe the residual of the last step, after its bounds."""
    return _with_residual(setup, lambda inputs: inputs.last_residual)
