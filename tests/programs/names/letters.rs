// Names with letters of two, three and four bytes.
#![allow(warnings)]

#[inline(never)]
fn größe(x: usize) -> usize {
    x * 3
}

#[inline(never)]
fn 大きさ𐐀(x: usize) -> usize {
    x * 5
}

struct Maß(usize);

trait Évalué {
    fn é(&self) -> usize;
}

impl Évalué for Maß {
    #[inline(never)]
    fn é(&self) -> usize {
        self.0 * 7
    }
}

fn main() {
    std::process::exit(Maß(größe(大きさ𐐀(std::env::args().count()))).é() as i32);
}
