"""Twenty textbook laws, in real units with made-up constants, that measure the search and never tune it.

They were written down before the search was tuned. Whoever tunes it should read only the totals of
`python -m scripts.laws held-out`, and neither this list nor the misses.
"""

from typing import Any


def _law(name: str, formula: str, relative: bool = False, **ranges: tuple[Any, ...]) -> dict[str, Any]:
    return {"name": name, "formula": formula, "ranges": ranges, "relative": relative}


LAWS = [
    _law("antoine", "exp(16.3-3820.0/(T+228.0))", True, T=(5, 140)),
    _law("substrate-inhibition", "0.62*s/(1.8+s+s**2/46.0)", s=(0.2, 300, "log")),
    _law("gompertz", "1850.0*exp(-4.6*exp(-0.11*day))", day=(0, 50)),
    _law("von-bertalanffy", "84.0*(1-exp(-0.27*(age+0.6)))", age=(0.5, 15)),
    _law("manning", "38.5*R**(2/3)*sqrt(S)", True, R=(0.1, 4, "log"), S=(1e-4, 0.02, "log")),
    _law("cauchy-dispersion", "1.504+4350.0/w**2", w=(250, 900)),
    _law("lorentzian-line", "35.0+410.0/(1+((f-1587.0)/9.5)**2)", f=(1530, 1650)),
    _law("nernst", "0.412+2.98e-5*T*log(ox/red)", T=(280, 350), ox=(1e-4, 0.1, "log"), red=(1e-4, 0.1, "log")),
    _law("van-deemter", "0.011+0.042/u+0.0036*u", u=(0.4, 25, "log")),
    _law("herschel-bulkley", "12.5+3.4*rate**0.58", rate=(0.1, 500, "log"), run=(1, 40)),
    _law("oral-dose", "0.048*dose*(exp(-0.14*t)-exp(-1.3*t))", dose=(100, 600), t=(0.1, 24, "log")),
    _law("van-der-waals", "0.0831*T/(V-0.052)-4.1/V**2", T=(320, 500), V=(0.15, 3, "log")),
    _law("cobb-douglas", "2.7*labour**0.64*capital**0.29", True, labour=(5, 900, "log"), capital=(20, 8000, "log")),
    _law("low-pass-filter", "4.8/sqrt(1+(f/1350.0)**2)", f=(20, 50000, "log")),
    _law("stopping-distance", "0.31*v+0.0042*v**2/grip", v=(20, 130), grip=(0.25, 0.9), mass=(900, 2200)),
    _law("ricker", "5.6*stock*exp(-0.0031*stock)", True, stock=(10, 1200)),
    _law("malus", "0.8+23.0*cos(0.017453*angle-0.35)**2", angle=(-180, 180)),
    _law("duffing", "-0.32*v+1.4*x-0.9*x**3", x=(-2, 2), v=(-1.5, 1.5)),
    _law("creep", "310.0*stress**4.4*exp(-21500.0/T)", True, stress=(30, 120), T=(800, 950)),
    _law("laser-threshold", "0.15+0.42*Max(0,current-23.0)", current=(0, 70)),
]
