// DuckDB's C API lets exceptions out of the calls that allocate. One that reached Go's frames would end the process.

#include <cstdint>
#include <cstring>

extern "C" {

void *duckdb_vector_get_data(void *vector);
uint64_t *duckdb_vector_get_validity(void *vector);
void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t row, const char *text, uint64_t size);
void duckdb_vector_ensure_validity_writable(void *vector);

// The layout of driver.String, when it is long.
struct long_string {
	uint32_t length;
	char prefix[4];
	const char *text;
};

// Copies rows into a vector that has no NULL from first on. It returns 0 if DuckDB has no room.
int yoda_duck_store(void *vector, uint64_t first, uint64_t rows, const void *cells, uint64_t cell_size, const uint64_t *validity, int strings) {
	try {
		std::memcpy(static_cast<char *>(duckdb_vector_get_data(vector)) + first * cell_size, cells, rows * cell_size);
		uint64_t *mask = nullptr;
		if (validity) {
			duckdb_vector_ensure_validity_writable(vector);
			mask = duckdb_vector_get_validity(vector);
		}
		for (uint64_t row = 0; row < rows && (validity || strings); row++) {
			const long_string *cell = strings ? static_cast<const long_string *>(cells) + row : nullptr;
			if (validity && !(validity[row / 64] >> row % 64 & 1)) {
				mask[(first + row) / 64] &= ~(uint64_t(1) << (first + row) % 64);
				if (cell) {
					static_cast<long_string *>(duckdb_vector_get_data(vector))[first + row] = long_string{};
				}
			} else if (cell && cell->length > 12) {
				duckdb_unsafe_vector_assign_string_element_len(vector, first + row, cell->text, cell->length);
			}
		}
		return 1;
	} catch (...) {
		return 0;
	}
}
}
