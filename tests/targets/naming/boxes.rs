//! Keeps its arrays in Vec and Box, says "ready", and gives their account.
use std::ptr::write_volatile;

struct Mesh {
    cells: Vec<f64>,
    halo: Box<[f64]>,
    coarse: Option<Box<Mesh>>,
}

trait Relax {
    fn relax(&mut self);
}

static mut MESH: Option<Box<Mesh>> = None;

#[inline(never)]
fn sweep<T: Copy>(name: &str, values: &mut [T], value: T) {
    for cell in values.iter_mut() {
        unsafe { write_volatile(cell, value) }
    }
    println!("object {} {}", values.len(), name);
}

impl Mesh {
    fn new(count: usize, coarse: Option<Box<Mesh>>) -> Box<Mesh> {
        Box::new(Mesh { cells: vec![0.5; count], halo: vec![0.5; count + 1].into(), coarse })
    }

    #[inline(never)]
    fn smooth(&mut self) {
        sweep("MESH.halo[]", &mut self.halo, 2.0);
    }
}

impl Relax for Mesh {
    #[inline(never)]
    fn relax(&mut self) {
        sweep("MESH.cells[]", &mut self.cells, 1.0);
    }
}

fn checkpoint(word: &str) {
    println!("{}", word);
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

fn main() {
    let mesh = unsafe { (*std::ptr::addr_of_mut!(MESH)).insert(Mesh::new(3000, Some(Mesh::new(9, None)))) };

    checkpoint("ready");
    mesh.relax();
    mesh.smooth();
    assert!(mesh.coarse.is_some());
    checkpoint("done");
}
