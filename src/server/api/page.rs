//! Serves the web page's static files, which are embedded in the binary with no build step.

use axum::Router;
use axum::response::Html;
use axum::routing::get;

macro_rules! files {
    ($($path:literal,)*) => { [$((concat!("/page/", $path), include_str!(concat!("../page/", $path)))),*] };
}

pub(super) fn router() -> Router<super::Shared> {
    let files = files![
        "api.js",
        "diagram.js",
        "dom.js",
        "editor/code.js",
        "editor/draft.js",
        "editor/editor.js",
        "editor/fields.js",
        "editor/forms.js",
        "editor/nodes.js",
        "form.js",
        "format.js",
        "icon.svg",
        "main.js",
        "question.js",
        "run/exchanges.js",
        "run/run.js",
        "run/timeline.js",
        "run/trace.js",
        "style/base.css",
        "style/editor.css",
        "style/run.css",
        "style/views.css",
        "views/flow.js",
        "views/flows.js",
        "views/inbox.js",
        "views/runs.js",
        "views/sign-in.js",
        "widgets.js",
    ];
    let index = Router::new().route("/", get(Html(include_str!("../page/index.html"))));
    files.into_iter().fold(index, |router, (path, text)| {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript",
            Some("css") => "text/css",
            _ => "image/svg+xml",
        };
        router.route(path, get(([("content-type", kind)], text)))
    })
}
