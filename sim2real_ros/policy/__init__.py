"""From a state to a requested command: contract, observation, network, action."""
