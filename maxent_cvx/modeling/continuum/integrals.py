"""x"""

import numpy as np

from ...core.landmarks import scan
from ...core.panels import graded
from ...core.quadrature import Mesh
from .integrand import beside
from .refinement import landmarks


def mesh_for(reader, integrand, mesh, tilt):
    interval = integrand.interval
    x = np.union1d(
        scan(interval.lower, interval.upper, np.array(reader.hints)), mesh.points[mesh.active, :16]
    )
    x = x[(interval.lower < x) & (x < interval.upper)]
    with np.errstate(all="ignore"):
        reader.check_defined(x[tilt(integrand.raw(x)) > -np.inf])
    table = reader(x)
    spots = np.concatenate(landmarks(reader, x, table, np.full(table.shape[1], np.nan)))
    panels = graded(interval.lower, interval.upper, np.r_[mesh.panels.anchor, spots])
    return Mesh.of(beside(reader, integrand), panels.cut(mesh.panels.ends[mesh.active].ravel())[0])
