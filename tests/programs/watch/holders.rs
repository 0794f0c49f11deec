// `hoard` keeps `want` waiting for a lock, while others idle on a condition and on a channel.
use std::sync::{mpsc, Arc, Condvar, Mutex};
use std::{fs, thread, time::Duration};

static STOCK: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn want() {
    *STOCK.lock().unwrap() += 1;
}

#[inline(never)]
fn idle(bell: &(Mutex<bool>, Condvar)) {
    drop(bell.1.wait_while(bell.0.lock().unwrap(), |has_rung| !*has_rung));
}

#[inline(never)]
fn receive(receiver: mpsc::Receiver<()>) {
    receiver.recv().unwrap();
}

fn sleepers() -> usize {
    let read = |task: fs::DirEntry| fs::read_to_string(task.path().join("stat")).unwrap();
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    tasks.flatten().map(read).filter(|stat| stat.contains(") S ")).count()
}

// It ends with a jump to the release.
#[inline(never)]
fn hoard(wanting: &mut Option<thread::JoinHandle<()>>) {
    let mut stock = STOCK.lock().unwrap();
    *wanting = Some(thread::spawn(want));
    while sleepers() < 3 {
        thread::sleep(Duration::from_millis(1));
    }
    thread::sleep(Duration::from_millis(20));
    *stock += 1;
}

fn main() {
    let bell = Arc::new((Mutex::new(false), Condvar::new()));
    let (sender, receiver) = mpsc::channel();
    let its_bell = bell.clone();
    let idling = thread::spawn(move || idle(&its_bell));
    let receiving = thread::spawn(move || receive(receiver));
    let mut wanting = None;
    hoard(&mut wanting);
    wanting.unwrap().join().unwrap();
    *bell.0.lock().unwrap() = true;
    bell.1.notify_all();
    sender.send(()).unwrap();
    idling.join().unwrap();
    receiving.join().unwrap();
}
