"""Short jobs for third-party libraries, most of them after an example in their documentation.

A workload does its imports and set-up, and returns the function to time. That function returns
the tensors to compare.
"""

import math
import runpy
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor, nn

Job = Callable[[], list[Tensor]]


def fit(parameters: Iterable[Tensor], loss: Callable[[], Tensor], steps: int, lr: float) -> Job:
    """A job that minimises `loss` with Adam, and returns its history."""
    optimizer = torch.optim.Adam(parameters, lr=lr)

    def job() -> list[Tensor]:
        history = []
        for _ in range(steps):
            optimizer.zero_grad()
            value = loss()
            value.backward()
            optimizer.step()
            history.append(value.detach())
        return [torch.stack(history)]

    return job


def pyro_svi() -> Job:
    """Variational inference of a coin's fairness."""
    import pyro
    import pyro.distributions as dist
    from pyro.infer import SVI, Trace_ELBO

    pyro.clear_param_store()
    flips = torch.tensor([1.0] * 6 + [0.0] * 4)

    def model() -> None:
        fairness = pyro.sample("fairness", dist.Beta(10.0, 10.0))
        with pyro.plate("flips", len(flips)):
            pyro.sample("heads", dist.Bernoulli(fairness), obs=flips)

    def guide() -> None:
        a, b = (pyro.param(name, torch.tensor(15.0), dist.constraints.positive) for name in "ab")
        pyro.sample("fairness", dist.Beta(a, b))

    svi = SVI(model, guide, pyro.optim.Adam({"lr": 0.005}), Trace_ELBO())
    return lambda: [torch.tensor([svi.step() for _ in range(300)]), pyro.param("a")]


def pyro_nuts() -> Job:
    """Logistic regression by the No-U-Turn sampler."""
    import pyro
    import pyro.distributions as dist
    from pyro.infer import MCMC, NUTS

    x = torch.randn(200, 3, dtype=torch.float64)
    labels = dist.Bernoulli(logits=(x * torch.arange(1, 4)).sum(-1)).sample()

    def model() -> None:
        slopes = pyro.sample("slopes", dist.Normal(x.new_zeros(3), 1).to_event(1))
        pyro.sample("labels", dist.Bernoulli(logits=x @ slopes).to_event(1), obs=labels)

    def job() -> list[Tensor]:
        chain = MCMC(NUTS(model), num_samples=40, warmup_steps=20, disable_progbar=True)
        chain.run()
        return [chain.get_samples()["slopes"]]

    return job


def zuko_flow() -> Job:
    """A conditional neural spline flow."""
    import zuko

    flow = zuko.flows.NSF(3, 5, transforms=3, hidden_features=[64] * 2)
    x, context = torch.randn(64, 3), torch.randn(64, 5)
    return fit(flow.parameters(), lambda: -flow(context).log_prob(x).mean(), 40, 1e-3)


def nflows_flow() -> Job:
    """A masked autoregressive flow."""
    from nflows import distributions, flows, transforms

    layers = []
    for _ in range(5):
        layers.append(transforms.ReversePermutation(2))
        layers.append(transforms.MaskedAffineAutoregressiveTransform(2, hidden_features=4))
    flow = flows.Flow(transforms.CompositeTransform(layers), distributions.StandardNormal([2]))
    x = torch.randn(128, 2).cumsum(1)
    return fit(flow.parameters(), lambda: -flow.log_prob(x).mean(), 100, 1e-3)


def torchsde_adjoint() -> Job:
    """A neural SDE with general noise, and its gradient by the adjoint method."""
    import torchsde

    class Equation(nn.Module):
        noise_type, sde_type = "general", "stratonovich"

        def __init__(self) -> None:
            super().__init__()
            self.drift, self.diffusion = nn.Linear(3, 3), nn.Linear(3, 6)

        def f(self, t: Tensor, y: Tensor) -> Tensor:
            return self.drift(y)

        def g(self, t: Tensor, y: Tensor) -> Tensor:
            return self.diffusion(y).view(-1, 3, 2)

    def job() -> list[Tensor]:
        equation, start, times = Equation(), torch.full((32, 3), 0.1), torch.linspace(0, 1, 20)
        noise = torchsde.BrownianInterval(0.0, 1.0, (32, 2), entropy=0)
        path = torchsde.sdeint_adjoint(equation, start, times, noise, dt=0.005)
        path.square().mean().backward()
        return [path, equation.drift.weight.grad]

    return job


def mppi_pendulum() -> Job:
    """Swinging up a pendulum by model predictive path integral control."""
    from pytorch_mppi import MPPI

    def advance(state: Tensor, torque: Tensor) -> Tensor:
        spin = state[:, 1:] + 0.05 * (15 * state[:, :1].sin() + 3 * torque.clamp(-2, 2))
        return torch.cat([state[:, :1] + 0.05 * spin, spin.clamp(-8, 8)], dim=1)

    def cost(state: Tensor, torque: Tensor) -> Tensor:
        angle = (state[:, 0] + math.pi) % math.tau - math.pi
        return angle**2 + 0.1 * state[:, 1] ** 2

    def job() -> list[Tensor]:
        states = [torch.tensor([[math.pi, 1.0]], dtype=torch.float64)]
        controller = MPPI(advance, cost, 2, states[0].new_tensor(10), num_samples=100, horizon=15)
        for _ in range(100):
            states.append(advance(states[-1], controller.command(states[-1][0])[None]))
        return [torch.cat(states)]

    return job


def gpytorch_regression() -> Job:
    """Exact Gaussian process regression on 100 points."""
    import gpytorch

    x = torch.linspace(0, 1, 100)
    y = torch.sin(math.tau * x) + 0.2 * torch.randn(100)

    class Process(gpytorch.models.ExactGP):
        def __init__(self) -> None:
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            self.mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

        def forward(self, x: Tensor) -> gpytorch.distributions.MultivariateNormal:
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    process = Process()
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(process.likelihood, process)
    train = fit(process.parameters(), lambda: -evidence(process(x), y), 50, 0.1)

    def job() -> list[Tensor]:
        history = train()
        with torch.no_grad(), gpytorch.settings.fast_pred_var():
            prediction = process.likelihood(process.eval()(torch.linspace(0, 1, 51)))
        return [*history, prediction.mean, prediction.variance]

    return job


def torchmetrics_collection() -> Job:
    """Four classification metrics over 100 batches of ten."""
    from torchmetrics import AUROC, Accuracy, ConfusionMatrix, F1Score, MetricCollection

    kinds = Accuracy, F1Score, AUROC, ConfusionMatrix
    metrics = MetricCollection([kind(task="multiclass", num_classes=5) for kind in kinds])

    def job() -> list[Tensor]:
        for _ in range(100):
            metrics(torch.randn(10, 5).softmax(-1), torch.arange(10) % 5)
        return list(metrics.compute().values())

    return job


def sb3_ppo() -> Job:
    """Proximal policy optimisation on CartPole, with the time spent in Gymnasium."""
    from stable_baselines3 import PPO

    agent = PPO("MlpPolicy", "CartPole-v1", n_steps=256, seed=0)
    return lambda: [torch.from_numpy(agent.learn(512).policy.parameters_to_vector())]


def torchdiffeq_adjoint() -> Job:
    """Training a neural ODE by the adjoint method."""
    from torchdiffeq import odeint_adjoint

    field = nn.Sequential(nn.Linear(2, 50), nn.Tanh(), nn.Linear(50, 2))
    start, times = torch.randn(20, 2), torch.linspace(0, 1, 10)

    def loss() -> Tensor:
        options = {"method": "rk4", "adjoint_params": tuple(field.parameters())}
        return odeint_adjoint(lambda t, y: field(y), start, times, **options).square().mean()

    return fit(field.parameters(), loss, 20, 1e-2)


def einops_layers() -> Job:
    """Training a small classifier of image patches."""
    from einops.layers.torch import Rearrange, Reduce

    patches = Rearrange("b c (h p) (w q) -> b (h w) (p q c)", p=4, q=4)
    pool = Reduce("b n d -> b d", "mean")
    model = nn.Sequential(patches, nn.Linear(48, 32), nn.GELU(), pool, nn.Linear(32, 4))
    images, labels = torch.randn(8, 3, 16, 16), torch.arange(8) % 4
    criterion = nn.CrossEntropyLoss()
    return fit(model.parameters(), lambda: criterion(model(images), labels), 200, 1e-3)


def sentence_embeddings() -> Job:
    """The five sentences of the example, as a padded batch and then one at a time."""
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/sentence_embeddings.py"))
    model, sentences = example["load"](), example["SENTENCES"]
    batches = [sentences, *([sentence] for sentence in sentences)]
    return lambda: [example["embed"](*model, batch) for batch in batches]


WORKLOADS = [
    pyro_svi,
    pyro_nuts,
    zuko_flow,
    nflows_flow,
    torchsde_adjoint,
    mppi_pendulum,
    gpytorch_regression,
    torchmetrics_collection,
    sb3_ppo,
    torchdiffeq_adjoint,
    einops_layers,
    sentence_embeddings,
]
