//! A run that parks for an approval, and goes on later without repeating its call. Its model is scripted.

use nestflow::flow::{Wrap, call, llm};
use nestflow::{Answer, BoxError, Error, Registry, ScriptedModel, Store, execute};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let flow = llm("Draft a reminder").approve() >> call("send");
    let model = ScriptedModel::new().on("reminder", ["Your invoice is due on Friday."]);
    let registry = Registry::new().backend(model).function("send", |text: String| Ok(format!("sent: {text}")));
    let home = tempfile::tempdir()?;
    let store = Store::new(home.path());

    let Err(Error::Waiting(parked)) = execute(&flow, &registry).store(&store).await else {
        return Err("the run should have parked".into());
    };
    println!("waiting for approval of: {}", parked.waiting[0].value);

    // This could be another process, days later.
    let resumed = execute(&flow, &registry).resume(&store, &parked.id);
    let run = resumed.answer(&parked.waiting[0].id, Answer::Approve).await?;
    println!("{} ({})", run.text(), run.usage);
    Ok(())
}
