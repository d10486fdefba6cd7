"""An agent that learns how many of the likeliest channels to sense. Needs the gymnasium extra."""

import gymnasium
import numpy as np

env = gymnasium.make("receiver.environment:mabcss/Sensing-v0", channels=32, branches=4, slots=1500)
sizes = np.arange(4, 33, 2)
tries, earned = np.zeros(len(sizes)), np.zeros(len(sizes))

belief, _ = env.reset(seed=1)
truncated = False
while not truncated:
    # Upper confidence bounds, with one arm for each size.
    arm = np.argmax((earned + 10 * np.sqrt(tries + 1)) / (tries + 1e-9))
    action = np.zeros(32, np.int8)
    action[np.argsort(-belief)[: sizes[arm]]] = 1
    belief, reward, _, truncated, _ = env.step(action)
    tries[arm] += 1
    earned[arm] += reward
env.close()
print(f"favourite size {sizes[tries.argmax()]}, {earned.sum() / tries.sum():.1f} a slot")
