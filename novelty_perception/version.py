"""The package's version, as in package.xml."""

VERSION = '0.4.0'
