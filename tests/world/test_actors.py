import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from simbridge.jit.records import create_record, set_fields
from simbridge.world.actors import Actor, has_box_overlap

# s_m, d_m, length_m, width_m, heading_rad
boxes = st.tuples(
    st.floats(-6, 6), st.floats(-3, 3), st.floats(3, 16), st.floats(1.5, 2.6), st.floats(-3.2, 3.2)
)


@given(st.lists(st.tuples(boxes, boxes), min_size=10, max_size=10))
def test_box_overlap_matches_shapely(pairs):
    for pair in pairs:
        arguments, polygons = [], []
        for s_m, d_m, length_m, width_m, heading_rad in pair:
            set_fields(actor := create_record(Actor), s_m=s_m, d_m=d_m, length_m=length_m, width_m=width_m)
            box = shapely.box(s_m - length_m / 2, d_m - width_m / 2, s_m + length_m / 2, d_m + width_m / 2)
            arguments += [actor, heading_rad]
            polygons.append(shapely.affinity.rotate(box, heading_rad, use_radians=True))
        first, second = polygons
        assume(first.buffer(1e-6).intersects(second) == first.buffer(-1e-6).intersects(second))
        assert has_box_overlap(*arguments) == first.intersects(second)
