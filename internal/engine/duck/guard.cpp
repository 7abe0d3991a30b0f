// DuckDB's C API lets exceptions out of the calls that allocate. One that reached Go's frames would end the process.

#include <cstdint>

extern "C" {

void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t row, const char *text, uint64_t size);
void duckdb_vector_ensure_validity_writable(void *vector);

int yoda_duck_set_string(void *vector, uint64_t row, const char *text, uint64_t size) {
	try {
		duckdb_unsafe_vector_assign_string_element_len(vector, row, text, size);
		return 1;
	} catch (...) {
		return 0;
	}
}

int yoda_duck_allow_nulls(void *vector) {
	try {
		duckdb_vector_ensure_validity_writable(vector);
		return 1;
	} catch (...) {
		return 0;
	}
}
}
