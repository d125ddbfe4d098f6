"""`agent.yaml`, the learning library's settings: the clip on actions, and whether inputs were normalized."""

from __future__ import annotations

from sim2real_ros.lab.importing.action_parts import Bound
from sim2real_ros.lab.importing.facts import IDLE_CLIP, NO_CLIP
from sim2real_ros.lab.importing.source import TrainerFiles
from sim2real_ros.lab.importing.statements import Hearing

HARMLESS = ("*",)  # all that is not read here is about learning
_ACTION_CLIPS = ("clip_actions", "params.env.clip_actions")  # rsl_rl and rl_games
_OBSERVATION_CLIP = "params.env.clip_observations"
_ACTOR_NORMALIZER = "policy.actor_obs_normalization"
_NORMALIZERS = (
    "empirical_normalization",
    _ACTOR_NORMALIZER,
    "policy.student_obs_normalization",
    "actor.obs_normalization",
    "student.obs_normalization",
    "normalizers.policy",
    "params.config.normalize_input",
    "agent.state_preprocessor",
    "agent.observation_preprocessor",
)
_ACTOR_GROUPS = ("obs_groups.student", "obs_groups.actor", "obs_groups.policy")


def state_agent(hearing: Hearing) -> None:
    """State the clip on actions, and note a normalizer that the model seems to lack."""
    agent = hearing.source.files["agent"]
    for key in _ACTION_CLIPS:
        if key in agent.data and key not in agent:
            hearing.evidence.state("action_clip", dict.fromkeys(hearing.joints, NO_CLIP), agent.origin(key))
        elif key in agent:
            bound = agent.get(key, Bound)
            if bound <= 0:
                raise (agent.where / key).error("must be above 0")
            clips = dict.fromkeys(hearing.joints, (-bound, bound))
            hearing.evidence.state("action_clip", clips, agent.origin(key))
    if agent.get(_OBSERVATION_CLIP, Bound, IDLE_CLIP) < IDLE_CLIP:
        agent.set_aside(
            _OBSERVATION_CLIP, "unless the model does it, give each term this clip, with scale_first"
        )
    model = hearing.source.model
    normalizer = next((key for key in _NORMALIZERS if agent.peek(key)), None)
    overridden = normalizer == "empirical_normalization" and _ACTOR_NORMALIZER in agent
    if overridden and not agent.peek(
        _ACTOR_NORMALIZER
    ):  # rsl_rl 3 reads the older key only if this one is null
        return
    if normalizer is not None and not model.normalizes:
        hearing.draft.warnings.append(
            f"{agent.cite(normalizer)} says that training normalized its observations, and {model.path.name} does "
            "not begin with a normalizer. Unless it was folded into the weights, the export left it out and the "
            "policy will not act as trained. Export it again with the normalizer."
        )


def actor_groups(source: TrainerFiles) -> tuple[str, ...]:
    """Return the environment's groups of terms that the actor was given, or () if the files do not say."""
    agent = source.files.get("agent")
    for key in _ACTOR_GROUPS:
        if agent is not None and key in agent:
            return tuple(agent.get(key, tuple[str, ...]))
    return ()
