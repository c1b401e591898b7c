//! Runs a flow file on a real model, and prints its text as it is written.
//!
//! `NESTFLOW_MODEL=openai/gpt-6-luna cargo run --example run_a_file -- flows/first/flow.yaml "My lamp is broken"`

use nestflow::{BoxError, Event, Flow, Registry, execute};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let flow = Flow::from_path(arguments.next().ok_or("give a flow file, and then its input")?)?;
    let registry = Registry::from_env()?;
    let show = |event: &Event| match event {
        Event::Text { text, .. } => eprint!("{text}"),
        Event::Finished(step) => eprintln!("\n{} took {:.1?}", step.id, step.elapsed),
        _ => {}
    };
    let run = execute(&flow, &registry).input(arguments.next()).on_event(show).await?;
    println!("{}\n{}", run.text(), run.usage);
    Ok(())
}
