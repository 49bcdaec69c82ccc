! A library that gives the addresses of some of its own fields.
module mesh
  type cell
    integer :: id
    real(8) :: v(3)
  end type
  type(cell) :: cells(0:2, 4)
end module

subroutine subject(addresses) bind(c)
  use iso_c_binding
  use mesh
  integer(c_int64_t) :: addresses(3)
  integer :: a(5), b
  common /state/ a, b

  addresses = [loc(cells(1, 2)%v(2)), loc(a(3)), loc(b)]
end subroutine
