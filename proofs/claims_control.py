"""Claims about control, and about nonlinear value functions."""

from .claim import Claim, Source, Status

CLAIMS = (
    Claim(
        "max-is-biased-high",
        Status.PROVED,
        "The max of unbiased estimates is never biased low, and can be biased high.",
        "The estimates have finite means.",
        Source.TRIAD,
        ("max-dominates", "max-mean"),
        ("learners.control.learners.QLearning",),
    ),
    Claim(
        "double-q-never-overestimates",
        Status.PROVED,
        "In the mean, Double Q's next value is at most the best true value.",
        "The max backup. The two copies are independent, and the one that values the action is unbiased.",
        Source.LIBRARY,
        ("double-averages",),
        ("learners.control.rules.double_value",),
    ),
    Claim(
        "double-q-is-unbiased",
        Status.REFUTED,
        "Double Q-learning removes the bias of the max.",
        "Two independent, unbiased copies.",
        Source.FIELDS,
        ("double-mean",),
        ("learners.control.learners.DoubleQLearning", "stability.control.bias.overestimation"),
        "It is biased low, whenever noise can make it choose a worse action.",
        """
found = grl.overestimation([1, 0], noise=1)  # Gaussian noise
print(found)
assert found.double_bias < 0 < found.max_bias
""",
    ),
    Claim(
        "mellowmax-never-expands",
        Status.PROVED,
        "The max, mellowmax and the soft backup are non-expansions in the sup norm, so each has one fixed point "
        "with a table.",
        "β > 0 and γ < 1.",
        Source.FIELDS,
        ("max-dominates", "log-sum-exp-slopes"),
        ("learners.backups.mellowmax", "learners.backups.soft", "learners.control.rules.largest"),
    ),
    Claim(
        "boltzmann-serves-like-mellowmax",
        Status.REFUTED,
        "Mellowmax and the Boltzmann expectation serve alike as a soft max.",
        "A table.",
        Source.FIELDS,
        ("boltzmann-slope", "boltzmann-fixed-points"),
        ("learners.backups.boltzmann",),
        "The Boltzmann backup can expand, and can have several fixed points.",
        """
keys = {"transitions": [[["0.66"], ["0.99"]]], "rewards": [["0.122", "0.033"]], "features": [[[1, 0], [0, 1]]]}
problem = grl.Problem(**keys, episodic=True, start=0, discount="0.98", behavior_policy="uniform")
points = grl.analyze(problem, grl.QLearning(backup="boltzmann", beta="16.95")).fixed_points
print([point.weights for point in points])
assert len(points) == 3
""",
    ),
    Claim(
        "boltzmann-starts-at-sarsa",
        Status.REFUTED,
        "The Boltzmann target runs from SARSA, as β → 0, to Q-learning, as β → ∞.",
        "Any behaviour.",
        Source.FIELDS,
        ("boltzmann-limits",),
        ("learners.backups.boltzmann",),
        "The second limit is right. The first evaluates the uniform policy, whatever the behaviour is.",
        """
keys = {"transitions": [[[1], [1]]], "rewards": [[1, 0]], "features": [[[1, 0], [0, 1]]]}
problem = grl.Problem(**keys, discount="1/2", behavior_policy=[["0.9", "0.1"]])
flat = grl.analyze(problem, grl.QLearning(backup="boltzmann", beta="1e-6")).fixed_point
print("Boltzmann:", flat, "SARSA: (1.9, 0.9)")
assert np.allclose(flat, [1.5, 0.5], atol=1e-4)
""",
    ),
    Claim(
        "unstable-greedy-policy-diverges",
        Status.REFUTED,
        "If TD diverges for a policy that is greedy for some weights, Q-learning diverges.",
        "Linear action values, and a fixed behaviour.",
        Source.FOLKLORE,
        ("branches-*",),
        ("learners.control.learners.QLearning", "stability.control.ray.find_ray"),
        "The growing mode can make another policy greedy. So the analyzer asks that the policy be greedy along the "
        "mode.",
    ),
    Claim(
        "melo-condition-is-necessary",
        Status.REFUTED,
        "Linear Q-learning converges only if Σ − γ²Σ_greedy is positive definite for every greedy policy: Melo's "
        "condition.",
        "A fixed behaviour. Σ is E[xxᵀ] under it, and Σ_greedy takes the greedy action instead.",
        Source.FOLKLORE,
        ("table-without-melo",),
        ("learners.control.learners.QLearning", "stability.control.contraction.meets_melo_condition"),
        "Even a table can fail it, so failing it is no evidence of divergence.",
    ),
    Claim(
        "any-two-are-safe",
        Status.REFUTED,
        "Any two of the triad's three are safe.",
        "Any smooth approximator.",
        Source.TRIAD,
        ("spiral",),
        ("learners.td.td_system", "neural.local.analyze_network"),
        "It holds for linear TD(0) with γ < 1 and no time limit. Nonlinear TD can diverge on-policy.",
        """
moves = [[["1/2", 0, "1/2"]], [["1/2", "1/2", 0]], [[0, "1/2", "1/2"]]]
A = grl.analyze(grl.Problem(transitions=moves, features="tabular", discount="0.9")).A
turn, r = np.array([[2, 1, 3], [3, 2, 1], [1, 3, 2]]) / 2 + 0.05 * np.eye(3), 0.0
rates, vectors = np.linalg.eig(turn)
for _ in range(100):
    values = ((vectors * np.exp(rates * r)) @ np.linalg.solve(vectors, [1, 0, -1])).real
    r -= 0.2 * (turn @ values) @ A @ values
print("the true values are 0, and the estimates have grown to", values)
assert np.linalg.norm(values) > 1.2 * np.sqrt(2)
""",
    ),
    Claim(
        "control-theorems",
        Status.OPEN,
        "Q-learning converges for averagers and under Melo's condition, and diverges along a greedy ray.",
        "A fixed behaviour, and the expected update.",
        Source.LIBRARY,
        finding="The analyzer checks these hypotheses with bounded rounding errors. The theorems have no machine "
        "proof here.",
    ),
)
