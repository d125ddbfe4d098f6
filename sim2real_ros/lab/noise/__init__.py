"""`sim2real noise`: measure the noise of each sensor in a log.

The way in is `signals.channel_noise`, which uses `allan` and `quantization`. `reference` compares a sensor
with the truth, and `report` makes the tables and the page.
"""
