"""The program that holds CARLA's client. It is the only code that imports `carla`.

It runs in the client's interpreter, so it uses Python 3.8 syntax, the standard library and relative imports
only. It translates requests into API calls and hides the differences between CARLA's versions; every
decision about the simulation is made by its parent. The parent imports only `protocol`.
"""
