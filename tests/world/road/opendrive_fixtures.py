"""Builders of small OpenDRIVE documents."""

from simbridge.world.road.opendrive import import_corridor

LINE = "<line/>"
PUBLIC_ROADS = ("Town04", "e6mini", "curves", "two_plus_one")


def build_arc(radius_m):
    return f'<arc curvature="{1 / radius_m}"/>'


def build_lane(lane_id, width_m=3.5, lane_type="driving", slope=0.0, tag="width"):
    polynomial = f'<{tag} sOffset="0" a="{width_m}" b="{slope}" c="0" d="0"/>'
    return f'<lane id="{lane_id}" type="{lane_type}">{polynomial}</lane>'


def build_section(right=2, left=0, s=0):
    """`right` and `left` are each a lane count, or the XML of the lanes."""
    right, left = (
        "".join(build_lane(sign * (index + 1)) for index in range(side)) if isinstance(side, int) else side
        for side, sign in ((right, -1), (left, 1))
    )
    centre = '<center><lane id="0" type="none"/></center>'
    return f'<laneSection s="{s}"><left>{left}</left>{centre}<right>{right}</right></laneSection>'


def build_road(road_id, length_m=200, pose=(0, 0, 0), shape=LINE, lanes=None, junction=-1, rule="RHT"):
    return (
        f'<road id="{road_id}" length="{length_m}" junction="{junction}" rule="{rule}"><planView>'
        f'<geometry s="0" x="{pose[0]}" y="{pose[1]}" hdg="{pose[2]}" length="{length_m}">{shape}</geometry>'
        f"</planView><lanes>{lanes or build_section()}</lanes></road>"
    )


def build_document(*roads):
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<OpenDRIVE><header/>{"".join(roads)}</OpenDRIVE>'


def import_roads(*roads, start=None):
    return import_corridor(build_document(*roads), "road.xodr", start)
