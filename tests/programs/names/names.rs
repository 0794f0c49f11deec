// A method that is inlined into a function in a module.
mod shapes {
    pub struct Square(pub usize);

    impl Square {
        #[inline(always)]
        pub fn area(&self) -> usize {
            self.0.wrapping_mul(self.0) ^ 0x55
        }
    }

    #[inline(never)]
    pub fn measure(side: usize) -> usize {
        Square(side).area() + 1
    }
}

fn main() {
    std::process::exit(shapes::measure(std::env::args().count()) as i32);
}
