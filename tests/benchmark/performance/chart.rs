//! The bars as SVG: how far each figure is from its limit, on a scale of doublings.

use super::results::Bar;

const ROW: usize = 22;
const TOP: usize = 48;
/// Where a figure that just meets its limit is.
const LINE: f64 = 690.0;
const DOUBLING: f64 = 50.0;
const MOST_DOUBLINGS: f64 = 3.0;

pub fn draw(bars: &[Bar]) -> String {
    let bottom = TOP + ROW * bars.len();
    let scale = [(-3.0, "⅛"), (-2.0, "¼"), (-1.0, "½"), (0.0, "the bar"), (1.0, "2"), (2.0, "4"), (3.0, "8+")];
    let scale = scale.map(|(doublings, label)| {
        let (x, y, colour) = (LINE + doublings * DOUBLING, TOP - 6, if doublings == 0.0 { "#222" } else { "#ddd" });
        format!(
            "<path d='M{x} {TOP}V{bottom}' stroke='{colour}'/><text x='{x}' y='{y}' text-anchor='middle'>{label}</text>\n"
        )
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='990' height='{}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n\
         <text x='{LINE}' y='18' text-anchor='middle' font-weight='bold'>Times better than the bar</text>\n{}{}</svg>\n",
        bottom + 10,
        scale.concat(),
        String::from_iter(bars.iter().enumerate().map(|(index, bar)| row(bar, TOP + ROW * index))),
    )
}

fn row(bar: &Bar, top: usize) -> String {
    let Bar { what, measured, limit } = bar;
    let length = bar.margin().log2().clamp(-MOST_DOUBLINGS, MOST_DOUBLINGS) * DOUBLING;
    let (x, width, colour) =
        (LINE + length.min(0.0), length.abs().max(2.0), if length < 0.0 { "#d55e00" } else { "#0072b2" });
    let (y, text) = (top + 4, top + 15);
    format!(
        "<text x='8' y='{text}'>{what}</text><rect x='{x:.0}' y='{y}' width='{width:.0}' height='14' fill='{colour}'/>\
         <text x='850' y='{text}'>{measured:.2}; {limit}</text>\n"
    )
}
