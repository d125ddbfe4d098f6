"""Compare the cameras' settings with reference samples, and find the settings that training had."""
