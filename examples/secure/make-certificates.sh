#!/bin/sh
# Makes two certificate authorities and their certificates in certs/, for trying the example out.
set -eu
umask 077
mkdir -p "$(dirname "$0")/certs"
cd "$(dirname "$0")/certs"

# certificate FILE COMMON-NAME [OPTION...]
certificate() {
	file=$1 name=$2
	shift 2
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 90 \
		-subj "/CN=$name" -keyout "$file.key" -out "$file.pem" "$@"
}

# issue AUTHORITY FILE COMMON-NAME [OPTION...]
issue() {
	authority=$1
	shift
	certificate "$@" -CA "$authority.pem" -CAkey "$authority.key" -addext basicConstraints=CA:FALSE
}

certificate shop-ca 'Shop CA'
certificate bank-ca 'Bank CA'
# An engine's common name is its bus's. Applications check the host's name.
issue shop-ca shop Shop -addext subjectAltName=DNS:localhost,IP:127.0.0.1
issue bank-ca bank Bank -addext subjectAltName=DNS:localhost,IP:127.0.0.1
issue bank-ca teller teller -addext extendedKeyUsage=clientAuth
