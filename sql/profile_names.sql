-- A column's name as small words, each between spaces, with its main noun last. Numbers and filler words go.
-- LoanNr2 is ' loan nr ', id_cliente ' cliente id ', date_of_birth ' birth date ', cost_per_patient ' cost '.
CREATE OR REPLACE MACRO _dq_words(_dq_name) AS
regexp_replace(regexp_replace(regexp_replace(regexp_replace(regexp_replace(regexp_replace(
    ' ' || lower(strip_accents(regexp_replace(
        regexp_replace(_dq_name, '(?i)[#№]|last.?(4|four)', ' nr ', 'g'),
        '([a-zа-я])([A-ZА-Я])|([A-Z])([A-Z][a-z]{2})', '\1\3 \2\4', 'g'
    ))) || ' ',
    '[[:punct:]\s\d]+', ' ', 'g'),
    '(\S )((hash|hashed|masked|raw|clean|txt|str|old|new|primary|secondary|last|x|y) )+$', '\1'),
    '(\S )(per|at|since) .+', '\1'),
    ' (number|num|nbr|no|nr) of ', ' count '),
    '^( .+) of( .+) $', '\2\1 '),
    '^( (?:id|cod|codigo|codice|tipo|type|nom|nome|nombre|fecha))(?: de| del| du)?( .+) $', '\2\1 ');

-- Words for a person, and for what only one person holds, such as an account.
CREATE OR REPLACE MACRO _dq_person_words() AS
'(patient|pat|pt|member|mbr|memb|mem|enrol+|customer|cust|client|beneficiary|bene|subscriber|insured|enrollee|claimant'
|| '|\S*holder|borrower|applicant|guarantor|debtor|taxpayer|person|pers|individual'
|| '|subject|subj|participant|respondent|resident|citizen|user|student|employee|emp|staff|worker|driver|passenger'
|| '|guest|tenant|donor|buyer|recipient|sender|spouse|mother|father|parent|guardian|kin|contact|household'
|| '|doctor|physician|surgeon|nurse|clinician|practitioner|prescriber|attending|agent|officer|manager|author'
|| '|kunden?|patienten|versicherten|mitglieds?|mitarbeiter|arzt|cliente|paciente|paziente|usuario|afiliado|medico'
|| '|assure|adherent|klant|klient|pacjent|пациента?|клиента?|заемщика?|врача?)';

-- Words for a party that may be a business or a person.
CREATE OR REPLACE MACRO _dq_party_words() AS
'(provider|prov|prvdr|npi|vendor|supplier|merchant|seller|payee|dealer|broker|contractor|counterparty'
|| '|lieferant(en)?|proveedor|fournisseur|поставщика?)';

-- Words for a record, whose number says nothing about it.
CREATE OR REPLACE MACRO _dq_record_words() AS
'(loan|claim|clm|order|invoice|inv|transaction|txn|trans|encounter|enc|visit|admission|hadm|stay|episode|case'
|| '|application|app|contract|agreement|ticket|receipt|document|doc|record|rec|row|session|event|request|booking'
|| '|complaint|serial|tracking|reference|ref|vertrags?|rechnungs?|kredit|fall|contrato|factura|contrat|dossier'
|| '|договора?)';

-- Words for an identifier.
CREATE OR REPLACE MACRO _dq_id_words() AS
'(id|ids|uid|uuid|guid|identifier|ident|key|pk|fk|sk|ref|ид)';

-- Words for a number, which may identify or count.
CREATE OR REPLACE MACRO _dq_number_words() AS
'(number|num|nbr|nmbr|nr|no|nro|nummer|numero|numer|номер)';

-- Words that end the name of a code.
CREATE OR REPLACE MACRO _dq_code_words() AS
'(\S*code|cd|cod|codigo|codice|kod|код|type|typ|tipo|тип|kind|category|cat|status|class|segment|reason|source'
|| '|channel|method|disposition|specialty|speciality|zip|plz|icd|dx|diag|diagnosis|procedure|proc|px|drg|cpt|hcpcs'
|| '|ndc|loinc|snomed|mcc|naics|sic|sku|upc|ean|gtin|isbn|fips|region|state|county|country|district|currency'
|| '|version|modifier|pdx|dgns|prcdr|pos|tob|apc|carc|rarc)';

-- Words for things and places, whose names and numbers are codes.
CREATE OR REPLACE MACRO _dq_thing_words() AS
'(drug|treatment|surgery|operation|medication|medicine|product|item|service|test|measure|plan|group|brand|model|make'
|| '|hospital|clinic|facility|ward|unit|department|dept|branch|store|shop|site|bank|company|business'
|| '|organi[sz]ation|employer|insurer|insurance|payer|school|university|city|town|borough|neighbou?rhood|area'
|| '|location|place|station|airport|team|job|occupation|title|description|desc|condition|disease'
|| '|style|colou?r|language|purpose|label|section|chapter|cent(er|re)|schedule)';

-- Words for a unit of time.
CREATE OR REPLACE MACRO _dq_period_words() AS
'(year|month|week|day|hour|minute|second)';

-- Words for a date of birth.
CREATE OR REPLACE MACRO _dq_birth_words() AS
'(\S*dob( dt| date)?|d o b|born|\S*(birth|brth) ?(date|dt|day|datetime)|birth|dateofbirth|geburts(datum|tag)'
|| '|geboortedatum|naissance|nacimiento( fecha)?|nascimento|nascita|дата рождения)';

-- Words for a measurement or a count.
CREATE OR REPLACE MACRO _dq_amount_words() AS
'(amount|amt|amnt|sum|total|count|cnt|qty|quantity|balance|bal|income|inc|salary|wage|price|cost|charge|fee|paid'
|| '|billed|payment|pymnt|revenue|sale|spend|profit|loss|turnover|cap|asset|debt|exposure|limit|value|budget|rate'
|| '|ratio|pct|percent|share|score|age|' || _dq_period_words() || '|duration|tenure|length|weight|height'
|| '|size|volume|distance|population|byte|frequency|reading|measurement|dose|usd|eur|cent|ms|ns|hz|kg|betrag|preis'
|| '|anzahl|importe|monto|precio|montant|prix|сумма|цена|количество)(s|es)?';

-- Whether the words end with a pattern.
CREATE OR REPLACE MACRO _dq_ends(_dq_text, _dq_pattern) AS
regexp_matches(_dq_text, ' (' || _dq_pattern || ') $');

-- What a name suggests, from its words. The first match counts. _dq_roles holds it against the values.
CREATE OR REPLACE MACRO _dq_name_hint(_dq_w) AS
CASE
    WHEN _dq_ends(_dq_w, _dq_birth_words()) THEN 'birth'
    WHEN _dq_ends(_dq_w,
        '(\S*ssn|social ?security|soc sec|passport|mrn|med(ical)? ?rec(ord)?|iban|mbi|hicn?|e?mpi|nino|aadhaa?r'
        || '|pesel|snils|curp'
        || '|national ?(id|insurance|identity)|tax ?id|drivers? ?(s )?licen[cs]e|licen[cs]e plate|personnummer'
        || '|steuer ?id|codice fiscale|fiscale codice|\S*versicherungsnummer|паспорт|снилс)'
        || '( ?' || _dq_number_words() || '| id)?'
        || '|(account|acct|acc|card|cc|policy|konto|karten|licen[cs]e|nhs|medicare|medicaid|insurance|health plan) ?(id|'
        || _dq_number_words() || ')'
        || '|' || _dq_number_words() || ' (de )?(account|cuenta|compte|conta|tarjeta|счета|карты)'
    ) AND NOT _dq_ends(_dq_w, 'issn') THEN 'personal number'
    WHEN _dq_ends(_dq_w,
        '(\S*phone|tel|telefon[oe]?|telefoon|mobile?|cell|fax|msisdn|телефона?|sin|tin|itin|nin|nhs|pan|inn|инн'
        || '|nir|dni|nif|nie|cpf|bsn|cin|pid|ph|chart|account|acct|card|policy)'
        || '( ?' || _dq_number_words() || '| home| work| ' || _dq_person_words() || ')?'
    ) THEN 'long personal number'
    WHEN _dq_ends(_dq_w, _dq_thing_words() || ' (full|legal) name') THEN 'thing'
    WHEN _dq_ends(_dq_w,
        '(first|last|middle|given|family|full|maiden|legal|nick|sur|fore|f|l|' || _dq_person_words() || ') ?(name|nm)'
        || '|' || _dq_person_words() || ' (nom|nome|nombre|first)|(vor|nach|familien)name|(voor|achter)naam|prenom'
        || '|apellidos?|cognome|sobrenome|nazwisko|фамилия|имя|отчество|фио|login|initials'
    ) OR regexp_full_match(_dq_w, ' (name|first|middle|last|nom|nome|nombre|naam) ') THEN 'name'
    WHEN _dq_ends(_dq_w,
        '(e ?mail|mail|correo|courriel|\S*address|addr|street|\S*adresse?|anschrift|stra(ss|ß)e|direccion|domicilio'
        || '|endereco|indirizzo|адрес|ip)( ?line| home| work| name| ' || _dq_person_words() || ')?'
    ) THEN 'address'
    WHEN _dq_ends(_dq_w, _dq_person_words() || ' ?(code|cd|cod|codigo)|(код|номер) ' || _dq_person_words())
        THEN 'person id'
    WHEN _dq_ends(_dq_w, _dq_party_words() || ' ?(code|cd|cod|codigo|name)|npi') THEN 'party id'
    WHEN regexp_matches(_dq_w, ' (count|cnt) |^ (n|nb|avg|mean|sum) .|^ total \S+ $')
        OR regexp_matches(_dq_w, ' (time|' || _dq_amount_words() || ') (to|from|after|before|until) ')
        OR _dq_ends(_dq_w, '(\S+[^isu ]s |children|\S*(year|month|week|day|hour|quarter)) ?' || _dq_number_words())
        THEN 'amount'
    WHEN _dq_ends(_dq_w, _dq_code_words() || ' ?(' || _dq_id_words() || '|' || _dq_number_words() || ')')
        OR _dq_ends(_dq_w, _dq_thing_words() || ' ?(' || _dq_id_words() || '|' || _dq_number_words() || ')')
        THEN 'code'
    WHEN _dq_ends(_dq_w, '(owner|' || _dq_person_words() || ')( \S+ | ?)' || _dq_id_words()) THEN 'person id'
    WHEN _dq_ends(_dq_w, _dq_person_words() || '( \S+ | ?)' || _dq_number_words())
        OR regexp_full_match(_dq_w, '( ' || _dq_number_words() || '( de)?)? ' || _dq_person_words() || ' ')
        THEN 'person'
    WHEN _dq_ends(_dq_w, _dq_person_words() || '|by') THEN 'maybe person'
    WHEN _dq_ends(_dq_w, _dq_party_words() || ' ?' || _dq_id_words()) THEN 'party id'
    WHEN _dq_ends(_dq_w, _dq_party_words() || ' ?' || _dq_number_words())
        OR regexp_full_match(_dq_w, ' ' || _dq_party_words() || ' ') THEN 'party'
    WHEN _dq_ends(_dq_w, _dq_party_words()) AND NOT contains(_dq_w, 'insurance') THEN 'maybe party'
    WHEN _dq_ends(_dq_w, '\S*' || _dq_record_words() || ' id|(\S{4,})?' || _dq_record_words() || _dq_id_words())
        OR regexp_full_match(_dq_w, ' (' || _dq_id_words() || '|unnamed) ') THEN 'record id'
    WHEN _dq_ends(_dq_w, _dq_record_words() || ' ?' || _dq_number_words())
        OR regexp_full_match(_dq_w, ' ' || _dq_number_words() || ' (de )?' || _dq_record_words() || ' ') THEN 'record'
    WHEN _dq_ends(_dq_w, _dq_id_words()) THEN 'id'
    -- Alone, these may be NO2 or CD4 without their digits. An index may be a row's or a price's.
    WHEN _dq_w IN (' no ', ' cd ') OR _dq_ends(_dq_w, 'index|idx|seq') THEN 'none'
    WHEN _dq_ends(_dq_w, _dq_number_words() || '|\S+(number|nummer|nbr|nr)') THEN 'number'
    WHEN regexp_matches(_dq_w, '^ ' || _dq_number_words() || ' ') THEN 'amount'
    WHEN _dq_ends(_dq_w, _dq_amount_words() || ' (.+ )?(region|state|county|country|district|zip|currency)')
        THEN 'short code'
    WHEN _dq_ends(_dq_w, _dq_code_words() || '|icd \S+') OR regexp_matches(_dq_w, '^ код ') THEN 'code'
    WHEN _dq_ends(_dq_w, 'sex|gender|race|ethnicity|marriage|marital|education|occupation|purpose|religion')
        THEN 'short code'
    WHEN _dq_ends(_dq_w, 'date|dt|time|timestamp|ts|epoch|at|on|datum|fecha') THEN 'time'
    WHEN regexp_matches(_dq_w, ' ' || _dq_amount_words() || ' ') AND NOT _dq_ends(_dq_w, 'name|cent(er|re)|schedule|dept')
        THEN 'amount'
    WHEN _dq_ends(_dq_w, '(' || _dq_thing_words() || '|' || _dq_code_words() || ')( ?name)?') THEN 'thing'
    ELSE 'none'
END;

-- Whether a name's words say that it holds what lending law protects. Age is no such thing, as scorecards may use it.
-- An amount or a thing is not, as in disability_income or race_track, but ethnic_group and race_label are.
-- An account can be disabled too, so that word counts only alone or of a person.
CREATE OR REPLACE MACRO _dq_is_protected(_dq_w) AS
regexp_matches(_dq_w, '^ ((' || _dq_person_words() || '|is) ?)*disabled (flag )?$'
    || '| ((' || _dq_person_words() || '|is)?(sex|gender|race|(fe)?male|married)|transgender|sexual orientation'
    || '|racial|ethnic\S*|hispanic|latino|caste|skin colou?r|religio(n|us)|pregnan(t|cy)|[mp]aternity|parental leave'
    || '|disabilit(y|ies)|handicapped'
    || '|nationality|citizen(ship)?|national origin|(birth|origin) country|country (birth|origin)|native (country|language)'
    || '|birth ?place|foreigner|foreign (worker|national|born)|immigra(nt|tion)'
    || '|marital\S*|marriage|divorced|widowed|(personal|civil|family) ?status'
    || '|geschlecht|geslacht|sex[eo]|sesso|genero|raza|raca|etnia|konfession|religi(ao|one)|familienstand'
    || '|(estado|etat|stato) civile?|situation familiale|burgerlijke staat|staatsangehorigkeit|gastarbeiter'
    || '|na[ctz]ionali(dade?|te|ta|tat|teit)|пол|национальность|гражданство|семеиное положение) ')
AND NOT _dq_ends(_dq_w, _dq_amount_words() || '|track|course|horse|car|benefits?|cover|insurance|loan|branch|bank');

-- What a name's words and their hint say, for the loader's cells that could be read in two ways.
CREATE OR REPLACE MACRO _dq_name_traits(_dq_w, _dq_hint) AS
{
    -- Revenue center 0450 is no amount, nor is the hour 0930.
    'is_amount': _dq_hint = 'amount' AND _dq_ends(_dq_w, _dq_amount_words())
        AND NOT _dq_ends(_dq_w, _dq_period_words() || 's?'),
    'is_place': regexp_matches(
        _dq_w, 'country|nation|citizen|region|continent|market|territory|geo|iso|land|pays|pais|стран'
    ),
    'is_state': regexp_matches(_dq_w, ' (state|st|province) '),
    -- The longest mortgages run for 50 years. Other dates record the past, or plan a few years ahead. A column that
    -- holds dates for certain needs only a stem to be a birth.
    'years_ahead': CASE
        WHEN _dq_hint = 'birth'
            OR regexp_matches(_dq_w, 'birth|born|dob |bday| b ?(date|dt) |brth|geb(urt|oren|dat)|naiss|nacim|nasc|рожд')
            THEN 0
        WHEN regexp_matches(_dq_w, ' due|matur|expir|until|next|renew|retire|deadline|planned| (end|exp|valid) ') THEN 50
        ELSE 10
    END
};
