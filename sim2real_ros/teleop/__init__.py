"""An operator's command in place of the policy's. It is only a request: the supervisor still decides."""
