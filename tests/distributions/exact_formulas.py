"""Textbook formulas in mpmath, whose working precision makes cancellation harmless.

Each family has a class, which takes the same arguments. `kl` is for two of one family.
"""

import mpmath as mp
from mpmath import digamma, exp, log, loggamma, pi, sqrt


def log_beta(a, b):
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def times_log(weight, chance):
    return weight * log(chance) if weight else mp.mpf(0)


def log_choose(total, count):
    return loggamma(total + 1) - loggamma(count + 1) - loggamma(total - count + 1)


class Trials:
    def __init__(self, total_count=1, probs=None, logits=None):
        self.n = total_count
        self.p = probs if logits is None else 1 / (1 + exp(-logits))
        self.q = 1 - probs if logits is None else 1 / (1 + exp(logits))

    def in_order(self, ones, zeros):
        return times_log(ones, self.p) + times_log(zeros, self.q)

    def kl(self, other):
        return self.n * (self.in_order(self.p, self.q) - other.in_order(self.p, self.q))


class Binomial(Trials):
    def log_prob(self, k):
        return log_choose(self.n, k) + self.in_order(k, self.n - k)

    def variance(self):
        return self.n * self.p * self.q


class Bernoulli(Binomial):
    def entropy(self):
        return -self.in_order(self.p, self.q)


class NegativeBinomial(Trials):
    def log_prob(self, k):
        return log_choose(self.n + k - 1, k) + self.in_order(k, self.n)

    def mean(self):
        return self.n * self.p / self.q

    def variance(self):
        return self.mean() / self.q


class Geometric(Trials):
    def log_prob(self, k):
        return self.in_order(1, k)

    def mean(self):
        return self.q / self.p

    def variance(self):
        return self.q / self.p**2

    def entropy(self):
        return -self.log_prob(self.mean())

    def kl(self, other):
        return super().kl(other) / self.p


class Poisson:
    def __init__(self, rate):
        self.rate = rate

    def log_prob(self, k):
        return times_log(k, self.rate) - self.rate - loggamma(k + 1)

    def kl(self, other):
        return self.rate * log(self.rate / other.rate) + other.rate - self.rate


class Gamma:
    def __init__(self, concentration, rate):
        self.a, self.rate = concentration, rate

    def mean_log_prob(self, mean, mean_log):
        return (
            self.a * log(self.rate) + (self.a - 1) * mean_log - self.rate * mean - loggamma(self.a)
        )

    def log_prob(self, x):
        return self.mean_log_prob(x, log(x))

    def means(self):
        return self.a / self.rate, digamma(self.a) - log(self.rate)

    def stddev(self):
        return sqrt(self.a) / self.rate

    def entropy(self):
        return -self.mean_log_prob(*self.means())

    def kl(self, other):
        return -self.entropy() - other.mean_log_prob(*self.means())


class Exponential(Gamma):
    def __init__(self, rate):
        super().__init__(1, rate)

    def cdf(self, x):
        return -mp.expm1(-self.rate * x)

    def icdf(self, p):
        return -mp.log1p(-p) / self.rate


class InverseGamma:
    def __init__(self, concentration, rate):
        self.gamma = Gamma(concentration, rate)

    def log_prob(self, x):
        return self.gamma.log_prob(1 / x) - 2 * log(x)

    def entropy(self):
        return self.gamma.entropy() - 2 * self.gamma.means()[1]


class Beta:
    def __init__(self, concentration1, concentration0):
        self.a, self.b = concentration1, concentration0

    def mean_log_prob(self, mean_log, mean_log_rest):
        return (self.a - 1) * mean_log + (self.b - 1) * mean_log_rest - log_beta(self.a, self.b)

    def log_prob(self, x):
        return self.mean_log_prob(log(x), log(1 - x))

    def mean_logs(self):
        return [digamma(part) - digamma(self.a + self.b) for part in (self.a, self.b)]

    def variance(self):
        total = self.a + self.b
        return self.a * self.b / total**2 / (total + 1)

    def entropy(self):
        return -self.mean_log_prob(*self.mean_logs())

    def kl(self, other):
        return -self.entropy() - other.mean_log_prob(*self.mean_logs())


class FisherSnedecor:
    def __init__(self, df1, df2):
        self.a, self.b = df1 / 2, df2 / 2

    def log_prob(self, x):
        a, b, odds = self.a, self.b, self.a / self.b * x
        return a * log(odds) - (a + b) * log(1 + odds) - log(x) - log_beta(a, b)


class Located:
    """A subclass gives the standard member's `log_density`, `below` and `quantile`."""

    def __init__(self, loc, scale):
        self.loc, self.scale = loc, scale

    def log_prob(self, x):
        return self.log_density((x - self.loc) / self.scale) - log(self.scale)

    def cdf(self, x):
        return self.below((x - self.loc) / self.scale)

    def icdf(self, p):
        return self.loc + self.scale * self.quantile(p)

    def relative_to(self, other):
        return (self.loc - other.loc) / other.scale, self.scale / other.scale


class Normal(Located):
    below = staticmethod(mp.ncdf)

    def log_density(self, z):
        return -(z**2 + log(2 * pi)) / 2

    def quantile(self, p):
        return mp.findroot(lambda z: log(mp.ncdf(z) / p), -sqrt(-2 * log(p)) if p < 0.01 else 0)

    def kl(self, other):
        gap, ratio = self.relative_to(other)
        return (gap**2 + ratio**2 - 1) / 2 - log(ratio)


class Cauchy(Located):
    def log_density(self, z):
        return -log(pi * (1 + z**2))

    def below(self, z):
        return mp.atan(z) / pi + 0.5

    def quantile(self, p):
        return mp.tan(pi * (p - 0.5))

    def kl(self, other):
        gap, ratio = self.relative_to(other)
        return log(((1 + ratio) ** 2 + gap**2) / (4 * ratio))


class Laplace(Located):
    def log_density(self, z):
        return -abs(z) - log(2)

    def below(self, z):
        return exp(z) / 2 if z < 0 else 1 - exp(-z) / 2

    def quantile(self, p):
        return log(2 * p) if p < 0.5 else -log(2 - 2 * p)

    def kl(self, other):
        gap, ratio = self.relative_to(other)
        return abs(gap) + ratio * exp(-abs(gap) / ratio) - log(ratio) - 1


class Gumbel(Located):
    def log_density(self, z):
        return -z - exp(-z)

    def below(self, z):
        return exp(-exp(-z))

    def quantile(self, p):
        return -log(-log(p))


class StudentT(Located):
    cdf = icdf = None

    def __init__(self, df, loc, scale):
        super().__init__(loc, scale)
        self.df = df

    def log_density(self, z):
        return (
            -(self.df + 1) / 2 * log(1 + z**2 / self.df)
            - log(self.df) / 2
            - log_beta(self.df / 2, 0.5)
        )

    def entropy(self):
        power = (self.df + 1) / 2
        return power * (digamma(power) - digamma(self.df / 2)) - self.log_prob(self.loc)


class Folded:
    def log_prob(self, x):
        return self.whole.log_prob(x) + log(2)

    def cdf(self, x):
        return 2 * self.whole.cdf(x) - 1

    def icdf(self, p):
        return self.whole.icdf((1 + p) / 2)


class HalfNormal(Folded):
    def __init__(self, scale):
        self.whole = Normal(0, scale)

    def icdf(self, p):
        return self.whole.scale * sqrt(2) * mp.erfinv(p)


class HalfCauchy(Folded):
    def __init__(self, scale):
        self.whole = Cauchy(0, scale)


class LogNormal:
    def __init__(self, loc, scale):
        self.normal = Normal(loc, scale)

    def log_prob(self, x):
        return self.normal.log_prob(log(x)) - log(x)

    def cdf(self, x):
        return self.normal.cdf(log(x))

    def icdf(self, p):
        return exp(self.normal.icdf(p))

    def variance(self):
        return (exp(self.normal.scale**2) - 1) * exp(2 * self.normal.loc + self.normal.scale**2)


class ByHazard:
    """A subclass gives the cumulative `hazard` and its inverse, `age`."""

    def log_prob(self, x):
        return log(mp.diff(self.hazard, x, h=x * mp.mpf(2) ** -mp.mp.prec)) - self.hazard(x)

    def cdf(self, x):
        return -mp.expm1(-self.hazard(x))

    def icdf(self, p):
        return self.age(-mp.log1p(-p))

    def variance(self):
        return self.moment(2) - self.moment(1) ** 2

    def mean(self):
        return self.moment(1)


class Weibull(ByHazard):
    def __init__(self, scale, concentration):
        self.hazard = lambda x: (x / scale) ** concentration
        self.age = lambda h: scale * h ** (1 / concentration)
        self.moment = lambda n: scale**n * mp.gamma(1 + n / concentration)


class Pareto(ByHazard):
    def __init__(self, scale, alpha):
        self.hazard = lambda x: alpha * log(x / scale)
        self.age = lambda h: scale * exp(h / alpha)
        self.moment = lambda n: scale**n * alpha / (alpha - n)


class Kumaraswamy(ByHazard):
    def __init__(self, concentration1, concentration0):
        a, b = concentration1, concentration0
        self.hazard = lambda x: -b * mp.log1p(-(x**a))
        self.age = lambda h: (-mp.expm1(-h / b)) ** (1 / a)
        self.moment = lambda n: b * exp(log_beta(1 + n / a, b))


class GeneralizedPareto(ByHazard):
    mean = variance = None

    def log_cdf(self, x):
        return log(self.cdf(x))

    def __init__(self, loc, scale, concentration):
        shape = concentration or mp.mpf(10) ** -80
        self.hazard = lambda x: mp.log1p(shape * (x - loc) / scale) / shape
        self.age = lambda h: loc + scale * mp.expm1(shape * h) / shape


class VonMises:
    def __init__(self, loc, concentration):
        self.loc, self.kappa = loc, concentration

    def log_prob(self, x):
        return self.kappa * mp.cos(x - self.loc) - log(2 * pi * mp.besseli(0, self.kappa))

    def variance(self):
        return 1 - mp.besseli(1, self.kappa) / mp.besseli(0, self.kappa)


class ContinuousBernoulli:
    def __init__(self, probs=None, logits=None):
        self.slope = (log(probs / (1 - probs)) if logits is None else logits) or mp.mpf(10) ** -30

    def log_prob(self, x):
        return self.slope * x - log(mp.expm1(self.slope) / self.slope)

    def cdf(self, x):
        return mp.expm1(self.slope * x) / mp.expm1(self.slope)

    def icdf(self, p):
        return mp.log1p(p * mp.expm1(self.slope)) / self.slope

    def mean(self):
        return -1 / mp.expm1(-self.slope) - 1 / self.slope

    def variance(self):
        return self.slope**-2 - (2 * mp.sinh(self.slope / 2)) ** -2

    def entropy(self):
        return -self.log_prob(self.mean())

    def kl(self, other):
        return self.log_prob(self.mean()) - other.log_prob(self.mean())
