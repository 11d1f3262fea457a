package wire

import "math"

func unsigned(data []byte) uint64 {
	switch len(data) {
	case 1:
		return uint64(data[0])
	case 2:
		return uint64(be.Uint16(data))
	case 4:
		return uint64(be.Uint32(data))
	case 8:
		return be.Uint64(data)
	}
	return 0
}

func signed(data []byte) int64 {
	shift := 64 - 8*len(data)
	return int64(unsigned(data)) << shift >> shift
}

// Bool reads a boolean.
func (r *Reader) Bool() bool {
	code, data := r.next()
	switch code {
	case CodeTrue, CodeFalse:
		return code == CodeTrue
	case CodeBool:
		return data[0] != 0
	}
	r.mismatch(code, "boolean")
	return false
}

// Ubyte reads an unsigned integer of any width that fits a ubyte.
func (r *Reader) Ubyte() uint8 { return uint8(r.unsignedTo(math.MaxUint8)) }

// Ushort reads an unsigned integer of any width that fits a ushort.
func (r *Reader) Ushort() uint16 { return uint16(r.unsignedTo(math.MaxUint16)) }

// Uint reads an unsigned integer of any width that fits a uint.
func (r *Reader) Uint() uint32 { return uint32(r.unsignedTo(math.MaxUint32)) }

// Ulong reads an unsigned integer of any width.
func (r *Reader) Ulong() uint64 { return r.unsignedTo(math.MaxUint64) }

func (r *Reader) unsignedTo(limit uint64) uint64 {
	code, data := r.next()
	switch code {
	case CodeUint0, CodeUlong0, CodeUbyte, CodeSmallUint, CodeSmallUlong, CodeUshort, CodeUint, CodeUlong:
		v := unsigned(data)
		if v <= limit {
			return v
		}
		r.failf("%d is out of range", v)
	}
	r.mismatch(code, "unsigned integer")
	return 0
}

// Byte reads a signed integer of any width that fits a byte.
func (r *Reader) Byte() int8 { return int8(r.signedTo(math.MaxInt8)) }

// Int reads a signed integer of any width that fits an int.
func (r *Reader) Int() int32 { return int32(r.signedTo(math.MaxInt32)) }

// Long reads a signed integer of any width.
func (r *Reader) Long() int64 { return r.signedTo(math.MaxInt64) }

func (r *Reader) signedTo(limit int64) int64 {
	code, data := r.next()
	switch code {
	case CodeByte, CodeSmallInt, CodeSmallLong, CodeShort, CodeInt, CodeLong:
		v := signed(data)
		if -limit-1 <= v && v <= limit {
			return v
		}
		r.failf("%d is out of range", v)
	}
	r.mismatch(code, "signed integer")
	return 0
}

// Double reads a float or a double.
func (r *Reader) Double() float64 {
	code, data := r.next()
	switch code {
	case CodeFloat:
		return float64(math.Float32frombits(be.Uint32(data)))
	case CodeDouble:
		return math.Float64frombits(be.Uint64(data))
	}
	r.mismatch(code, "double")
	return 0
}

// Timestamp reads a timestamp or a long, as milliseconds since the Unix epoch.
func (r *Reader) Timestamp() int64 {
	code, data := r.next()
	switch code {
	case CodeTimestamp, CodeLong, CodeSmallLong:
		return signed(data)
	}
	r.mismatch(code, "timestamp")
	return 0
}

// UUID reads a UUID.
func (r *Reader) UUID() UUID {
	code, data := r.next()
	if code == CodeUUID {
		return UUID(data)
	}
	r.mismatch(code, "uuid")
	return UUID{}
}

// Binary reads a binary. The result aliases the input, and is nil only for null.
func (r *Reader) Binary() []byte {
	code, data := r.next()
	if code&^wide == CodeBinary8 {
		return data
	}
	r.mismatch(code, "binary")
	return nil
}

// Text reads a string or a symbol. The result aliases the input, and is nil only for null.
func (r *Reader) Text() []byte {
	code, data := r.next()
	if narrow := code &^ wide; narrow == CodeString8 || narrow == CodeSymbol8 {
		return data
	}
	r.mismatch(code, "string or symbol")
	return nil
}

// Str is like Text, but returns a copy.
func (r *Reader) Str() string { return string(r.Text()) }

// Symbol is like Text, but returns a copy.
func (r *Reader) Symbol() Symbol { return Symbol(r.Text()) }
