//! The scripted model as a program: `stub-model SCRIPT.json [PORT]`. It prints its address, then each request.
//!
//! A script is a list of steps, such as
//! `[{"call": {"calls": [{"name": "run_tests", "arguments": {}}]}}, {"fail": {"status": 500}}, {"say": "Done."}]`.

use std::error::Error;
use std::time::Duration;

use shiftboss_stubs::StubModel;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let script = std::fs::read(arguments.next().ok_or("usage: stub-model SCRIPT.json [PORT]")?)?;
    let model =
        StubModel::start(serde_json::from_slice(&script)?, arguments.next().map_or(Ok(0), |port| port.parse())?)?;
    println!("{}", model.url());
    let mut printed = 0;
    loop {
        std::thread::sleep(Duration::from_millis(200));
        for request in model.requests().iter().skip(printed) {
            println!("{}", request.body);
            printed += 1;
        }
    }
}
