#include "client/symbols/units.h"

#include <dwarf.h>

#define LANG_FORTRAN_18 0x2d

bool next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die)
{
	/* A unit of an unknown version comes with a cleared entry. */
	while (dwarf && dwarf_get_units(dwarf, *unit, unit, NULL, NULL, die, NULL) == 0)
		if (die->cu)
			return true;
	return false;
}

const char *string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

bool number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), value) == 0;
}

bool peeled_type(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
	       dwarf_peel_type(type, type) == 0;
}

bool member_extent(Dwarf_Die *member, Dwarf_Die *type, uint64_t *start, uint64_t *size)
{
	Dwarf_Word bit, bits, storage;

	*start = 0;
	if (dwarf_hasattr(member, DW_AT_declaration) || !peeled_type(member, type) ||
	    (dwarf_hasattr(member, DW_AT_data_member_location) &&
	     !number_attribute(member, DW_AT_data_member_location, start)))
		return false;
	if (dwarf_aggregate_size(type, size) != 0)
		*size = dwarf_tag(type) == DW_TAG_array_type ? UINT64_MAX - *start : 0;
	if (!number_attribute(member, DW_AT_bit_size, &bits))
		return true;
	if (!number_attribute(member, DW_AT_data_bit_offset, &bit)) {
		/* Before DWARF 4, bits count from the top of the storage unit. */
		if (!number_attribute(member, DW_AT_bit_offset, &bit) ||
		    !number_attribute(member, DW_AT_byte_size, &storage))
			return true;
		bit = (*start + storage) * 8 - bit - bits;
	}
	*start = bit / 8;
	*size = (bit % 8 + bits + 7) / 8;
	return true;
}

enum language language_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin, unit;

	/* A unit that link-time optimisation has made mixes languages. */
	if (dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
		die = &origin;
	switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0) {
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
	case LANG_FORTRAN_18:
		return LANGUAGE_FORTRAN;
	case DW_LANG_Rust:
		return LANGUAGE_RUST;
	case DW_LANG_Go:
		return LANGUAGE_GO;
	default:
		return LANGUAGE_C;
	}
}
