//! Renders a figure as PNG, by rasterising its SVG with the built-in fonts.

use resvg::tiny_skia::{Pixmap, Transform};
use resvg::usvg::fontdb::Database;
use resvg::usvg::{FontdbResolver, Options, Resolvers, Tree};

use super::figure::Figure;
use crate::limits::PICTURE_MEGAPIXELS;

const FONTS: [&[u8]; 2] =
    [include_bytes!("fonts/LiberationSans-Regular.ttf"), include_bytes!("fonts/LiberationSans-Bold.ttf")];

impl Figure {
    /// Renders at twice the SVG's size, or at its own size if that would be over the limit on pixels.
    pub fn to_png(&self) -> Result<Vec<u8>, String> {
        let svg = self.to_svg()?;
        // The built-in font covers Latin, Greek and Cyrillic. Other scripts need the system's fonts.
        let needs_more = svg.chars().any(|character| character > '\u{4ff}' && character != '…');
        let fonts = FontdbResolver::new(move || {
            let mut fonts = Database::new();
            FONTS.iter().for_each(|font| fonts.load_font_data(font.to_vec()));
            if needs_more {
                fonts.load_system_fonts();
            }
            fonts
        });
        let failed = |cause: &dyn std::fmt::Display| format!("cannot draw the PNG: {cause}");
        // resvg recurses through nested groups, so a deep flow needs a large stack.
        stacker::grow(64 << 20, || {
            let resolvers = Resolvers { font: &fonts, ..Resolvers::default() };
            let tree = Tree::from_str(&svg, &Options::default(), &resolvers).map_err(|error| failed(&error))?;
            let (width, height) = (tree.size().width() as u32, tree.size().height() as u32);
            let fits = |scale: &u32| {
                u64::from(width * scale) * u64::from(height * scale) <= PICTURE_MEGAPIXELS as u64 * 1_000_000
            };
            let scale = [2, 1].into_iter().find(fits).ok_or_else(|| {
                format!(
                    "a PNG of {width} by {height} is over the limit of {PICTURE_MEGAPIXELS} million pixels; use SVG"
                )
            })?;
            let mut pixels = Pixmap::new(width * scale, height * scale).ok_or_else(|| failed(&"it has no area"))?;
            resvg::render(&tree, Transform::from_scale(scale as f32, scale as f32), &mut pixels.as_mut());
            pixels.encode_png().map_err(|error| failed(&error))
        })
    }
}
