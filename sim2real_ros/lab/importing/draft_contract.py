"""The `policy` section of an imported deployment, from the settled evidence."""

from __future__ import annotations

from collections.abc import Sequence

from sim2real_ros.inputs.errors import InputError, suggest
from sim2real_ros.lab.importing.action_parts import set_action, settle_action
from sim2real_ros.lab.importing.draft import Term
from sim2real_ros.lab.importing.draft_cameras import set_cameras, state_camera_flags
from sim2real_ros.lab.importing.evidence import FLAGS, Origin, Reading
from sim2real_ros.lab.importing.reference_motion import set_motion
from sim2real_ros.lab.importing.statements import Hearing
from sim2real_ros.lab.importing.template import leave_open
from sim2real_ros.lab.importing.trained_terms import set_terms, settle_kinds, settle_terms

TEMPLATE = "template"
_JOINT_FACTS = {
    "default_pose": "the pose at an action of zero, by joint",
    "kp": "the gain of training: one number, or a map by joint",
    "kd": "the gain of training: one number, or a map by joint",
}
_QUATERNION_TERMS = ("base_orientation", "frame_orientation")


def state_flags(hearing: Hearing) -> None:
    """State what the flags say. They come last, so a file's value counts where a flag only confirms it."""
    answers = hearing.source.answers
    for fact in ("period", "gait_period", "quaternion_order", "motion_fps"):
        if (value := getattr(answers, fact)) is not None:
            hearing.evidence.state(fact, value, Origin(FLAGS, f"--{fact.replace('_', '-')}"))
    if answers.goal_range is not None:
        hearing.evidence.state("goal_range", answers.goal_range, Origin(FLAGS, "--goal-min and --goal-max"))
    state_camera_flags(hearing)
    size = len(hearing.joints)
    for gain in ("kp", "kd"):
        given = getattr(answers, gain)
        if given is None or not size:
            continue
        if len(given) not in (1, size):
            raise InputError(f"--{gain} has {len(given)} values. Give one, or one for each of {size} joints.")
        values = list(given) * size if len(given) == 1 else given
        hearing.evidence.state(gain, hearing.by_joint(values), Origin(FLAGS, f"--{gain}"))


def set_contract(hearing: Hearing) -> None:
    """Settle the facts, and set the draft's `policy`. What a template lacks is left open, and other gaps are errors."""
    evidence = hearing.evidence
    evidence.settle("robot")
    evidence.settle("term_kind")
    period = evidence.settle("period")
    columns = {fact: evidence.settle(fact) for fact in _JOINT_FACTS}
    order = evidence.settle("action_order")
    action = settle_action(hearing, order) if order else None
    # This stops on any disagreement so far, since the terms' other facts go by their places.
    kinds = settle_kinds(hearing)
    per_term = settle_terms(hearing, kinds.value) if kinds else {}
    evidence.stop_on_disagreement()

    _set_period(hearing, period)
    if not hearing.joints:
        known = ", ".join(hearing.source.robot.joints)
        hearing.draft.leave_open("policy.joints", f"in the policy's order, from: {known}")
    for fact, reading in columns.items():
        set_column(hearing, fact, reading)
    pose = columns["default_pose"]
    if kinds is None or action is None or pose is None:
        leave_open(hearing.source, hearing.draft)
        _refuse_idle_flags(hearing, [])
        return
    terms = set_terms(hearing, kinds, per_term)
    set_action(hearing, action, pose)
    _refuse_idle_flags(hearing, terms)
    set_cameras(hearing, terms)
    _set_goal(hearing, terms)
    _set_clocks(hearing, terms)
    _set_quaternions(hearing, terms)
    set_motion(hearing, terms)
    evidence.stop_on_disagreement()


def _set_period(hearing: Hearing, period: Reading | None) -> None:
    if period is not None:
        hearing.draft.set("policy.period", float(f"{period.value:.15g}"), period.origin.place)
    elif hearing.draft.kind == TEMPLATE:
        hearing.draft.leave_open("policy.period", "s between steps: the simulator's step × the decimation")
    else:
        raise InputError(
            f"{hearing.source.model.path}: nothing gives the control period. Pass --period SECONDS: "
            "the simulator's step × the decimation."
        )


def set_column(hearing: Hearing, fact: str, reading: Reading | None) -> None:
    """Set the default pose or a gain, which every joint needs."""
    draft = hearing.draft
    key = f"policy.{fact}"
    missing = [name for name in draft.joints if reading is None or name not in reading.value]
    given = getattr(hearing.source.answers, fact, None)
    if reading is not None and not missing:
        draft.set_by_joint(key, [reading.value[name] for name in draft.joints], reading.origin.place)
    elif given is not None:  # a template that has no joints yet
        draft.set(key, given[0] if len(given) == 1 else list(given), f"--{fact}")
    elif draft.kind == TEMPLATE:
        draft.leave_open(key, _JOINT_FACTS[fact])
    elif fact == "default_pose":
        raise hearing.evidence.request(fact, f"The source gives no default pose for {missing[0]}.")
    else:
        lacking = f" for {', '.join(missing)}" if reading else ""
        request = (
            f"The source gives no {fact}{lacking}. Pass --kp and --kd, or the one that is lacking: one value, or one "
            "for each of the policy's joints."
        )
        raise hearing.evidence.request(fact, request)


def _refuse_idle_flags(hearing: Hearing, terms: Sequence[Term]) -> None:
    """Raise InputError for a flag that had no effect, since its user would believe that it had."""
    answers = hearing.source.answers
    for name in answers.terms:
        if name not in hearing.term_names:
            known = sorted(hearing.term_names)
            raise InputError(f"--term: the source has no observation '{name}'. {suggest(name, known)}")
    kinds = [term["term"] for term in terms]
    if answers.gait_period is not None and "gait_phase" not in kinds:
        raise InputError("--gait-period: the source has no gait clock.")
    if answers.goal_range is not None and "goal" not in kinds:
        raise InputError("--goal-min and --goal-max: the source observes no goal.")
    if (answers.motion or answers.motion_fps) and not any(kind.startswith("motion_") for kind in kinds):
        raise InputError("--motion and --motion-fps: the source tracks no motion.")
    if answers.quaternion_order and not terms:
        raise InputError("--quaternion-order: in a template, give each term its params.quaternion.")


def _set_goal(hearing: Hearing, terms: Sequence[Term]) -> None:
    draft = hearing.draft
    if not any(term["term"] == "goal" or "still_below" in term.get("params", {}) for term in terms):
        return
    kind = hearing.evidence.settle("goal")
    bounds = hearing.evidence.settle("goal_range")
    name, _, size = (kind.value if kind else "velocity").partition(":")
    goal = {"type": name, "size": int(size)} if size else {"type": name}
    if bounds is None:
        note = (
            "The source does not say which commands training drew. Add `min` and `max`: none bounds it now."
        )
        draft.set("policy.goal", goal, note)
    else:
        stated = dict(zip(("min", "max", "rpy"), map(list, bounds.value), strict=False))
        draft.set("policy.goal", goal | stated, bounds.origin.place)


def _set_clocks(hearing: Hearing, terms: Sequence[Term]) -> None:
    clocks = [term for term in terms if term["term"] == "gait_phase"]
    if not clocks:
        return
    period = hearing.evidence.settle("gait_period")
    if period is None:
        model = hearing.source.model.path
        raise InputError(f"{model} observes a gait clock, and lacks its period. Pass --gait-period.")
    for term in clocks:
        term["params"] = {"period": period.value, **term.get("params", {})}


def _set_quaternions(hearing: Hearing, terms: Sequence[Term]) -> None:
    """Have each term that shows a quaternion show it in training's order."""
    draft = hearing.draft
    kinds = list(_QUATERNION_TERMS)
    if draft.values.get("policy.goal", {}).get("type") == "pose":
        kinds.append("goal")
    showing = [term for term in terms if term["term"] in kinds and "quaternion" not in term.get("params", {})]
    if not showing:
        if hearing.source.answers.quaternion_order and "policy.action.ik" not in draft.values:
            draft.warnings.append("Not used: --quaternion-order, since the policy is shown no quaternion.")
        return
    order = hearing.evidence.settle("quaternion_order")
    if order is None:
        lacking = "The policy is shown a quaternion, and nothing gives its order."
        raise hearing.evidence.request("quaternion_order", f"{lacking} Pass --quaternion-order wxyz or xyzw.")
    draft.notes["policy.observations"] += (
        f". Quaternions are shown as {', '.join(order.value)}: {order.origin.place}"
    )
    if order.value != "wxyz":
        for term in showing:
            term["params"] = {**term.get("params", {}), "quaternion": order.value}
