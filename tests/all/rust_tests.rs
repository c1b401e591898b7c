//! Test files, run from Rust against a registry.

use nestflow::{Registry, Tests};

use crate::support::Folder;

#[tokio::test]
async fn a_test_file_can_use_the_functions_of_a_registry() {
    let folder = Folder::new();
    folder.write("loud.yaml", "{ agent: llm, input: Greet me, postprocess: shout }").write(
        "loud.test.yaml",
        "real: [shout]\nreplies: [{ reply: hello }]\ncases:\n\
         - { name: shouts, expect: { output: HELLO } }\n- { name: whispers, expect: { output: hello } }",
    );
    let registry = Registry::new().function("shout", |text: String| Ok(text.to_uppercase()));
    let tests = || Tests::new([folder.path("")]);

    let report = tests().registry(&registry).run().await.unwrap();
    assert_eq!((report.is_success(), report.summary()), (false, "1 passed, 1 failed".into()));
    assert!(report.to_string().contains("loud.test.yaml: whispers"), "{report}");
    assert!(tests().registry(&registry).filter("shouts").run().await.unwrap().is_success());
    assert!(tests().run().await.unwrap().to_string().contains("unknown function `shout`"));
    assert!(tests().registry(&registry).filter("sings").run().await.is_err());
}
