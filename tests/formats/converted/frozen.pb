
K
xPlaceholder*
_user_specified_namex*
dtype0*
shape:

TanhTanhx*
T0
#
IdentityIdentityTanh*
T0"ª