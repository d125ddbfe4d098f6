"""When the supervisor steps. The command period is 10 ms throughout."""

import math

import pytest

from sim2real_ros.control.step_schedule import StepSchedule

PERIOD = 0.01


def steps_in(schedule, polls, poll_period):
    """The numbers of the polls that step, after a step at time 0."""
    steps = [0]
    for poll in range(1, polls + 1):
        if schedule.claim_step(poll * poll_period - steps[-1] * poll_period):
            steps.append(poll)
    return steps[1:]


@pytest.mark.parametrize("policy_period", [PERIOD, 2 * PERIOD])
def test_in_lockstep_it_steps_once_per_period_despite_rounding(policy_period):
    schedule = StepSchedule(PERIOD, policy_period, lockstep=True)
    assert schedule.poll_period == 0
    assert steps_in(schedule, 1000, PERIOD / 5) == list(range(5, 1001, 5))


def test_in_real_time_it_steps_at_every_second_poll_even_if_that_comes_early():
    schedule = StepSchedule(PERIOD, 2 * PERIOD, lockstep=False)
    assert schedule.poll_period == 0.005
    assert steps_in(schedule, 6, schedule.poll_period) == [2, 4, 6]
    assert not schedule.claim_step(0.0074)
    assert schedule.claim_step(0.0076)


def test_where_requests_set_the_pace_the_timer_waits_for_one_that_is_a_little_late():
    schedule = StepSchedule(PERIOD, PERIOD, lockstep=False)
    assert schedule.poll_period == 0.005
    assert not schedule.claim_step(0.0124)
    assert schedule.claim_step(0.0126)


@pytest.mark.parametrize("lockstep", [True, False])
def test_any_amount_of_news_makes_one_step_due_at_once(lockstep):
    schedule = StepSchedule(PERIOD, PERIOD, lockstep)
    assert not schedule.claim_step(0.0)
    schedule.step_soon()
    schedule.step_soon()
    assert schedule.claim_step(0.0)
    assert not schedule.claim_step(0.0)


@pytest.mark.parametrize("lockstep", [True, False])
@pytest.mark.parametrize("since_last_step", [math.inf, -0.001, math.nan], ids=["first", "backward", "nan"])
def test_the_first_poll_and_a_faulty_clock_make_a_step_due(lockstep, since_last_step):
    assert StepSchedule(PERIOD, PERIOD, lockstep).claim_step(since_last_step)
