"""`sim2real identify`: fit a twin of the robot to its logs. The way in is `fit.identify`.

`bench`, `spans`, `contact` and `preparation` turn logs and a model into a `problem.Problem`, which predicts
each joint from a vector of parameters. `selection` chooses among the `mechanisms`, with `screening`,
`least_squares` and `evidence`. `intervals` and `validation` judge the result. `fitted_twin`, `export` and
`report` write it out.

docs/explanation/identification.md explains the method.
"""
